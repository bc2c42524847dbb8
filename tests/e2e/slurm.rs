//! Jobs on three nodes with skewed clocks, under Slurm and over ssh. They need root, so `make test-cluster` runs them.

use crate::lab::Lab;
use crate::support::{Mpi, assert_complete, of_runs};
use serde_json::{Value, json};
use std::fs;

/// Debian's Open MPI and MPICH each need their own.
fn srun(mpi: Mpi) -> &'static str {
    if mpi == Mpi::OpenMpi { "srun --mpi=pmix" } else { "srun --mpi=pmi2" }
}

fn lab_with(file: &str) -> Lab {
    let lab = Lab::start();
    lab.compile(Mpi::OpenMpi, file);
    lab
}

fn manifest(lab: &Lab, run: &str) -> Value {
    serde_json::from_slice(&fs::read(lab.path(run).join("manifest.json")).unwrap()).unwrap()
}

#[test]
#[ignore = "needs root and Slurm; see make test-cluster"]
fn a_batch_job_without_exports_is_recorded_and_replays_in_an_allocation_of_its_shape() {
    let lab = lab_with("gather_race.c");
    // Such a job passes nothing of its own on either.
    let settings = "/bin/sh -c '. ../settings; exec ./gather_race'";
    lab.batch(
        "--export=NONE --nodes 3 --ntasks 3",
        &format!("racetrace record --runs 1 --out runs -- srun --mpi=pmix {settings}"),
    );
    assert_complete(&lab.json("analyze runs"), &[10]);
    let refusal = lab
        .shell("racetrace replay runs/run001")
        .refused(&["salloc --nodes 3 --ntasks 3 racetrace replay runs/run001"]);
    let replayed = lab.shell(&refusal.stderr[refusal.stderr.find("salloc").unwrap()..]).success();
    assert_eq!(replayed.stdout, "racetrace-replays/run001 repeats runs/run001\n");
}

#[test]
#[ignore = "needs root and Slurm; see make test-cluster"]
fn a_race_between_nodes_is_found_explained_confirmed_and_timed_under_each_launcher() {
    let lab = Lab::start();
    for mpi in Mpi::all() {
        lab.compile(mpi, "time_steps.c");
        let over_ssh = match mpi {
            Mpi::OpenMpi => "mpiexec.openmpi --host n1,n2,n3",
            Mpi::Mpich => "mpiexec.mpich -hosts n1,n2,n3",
        };
        for launcher in [&format!("{} --nodes 3", srun(mpi)), over_ssh] {
            let record = format!(
                "racetrace record --runs 1 --no-controls --timeout 60 --out runs -- {launcher} -n 3 ./time_steps 2"
            );
            lab.shell(&format!("rm -rf runs; echo 1 >slow; {record}; echo 2 >slow")).success();
            assert_eq!(
                lab.shell("racetrace replay runs/run001 --out runs").success().stdout,
                "runs/run002 repeats runs/run001\n"
            );
            assert_complete(&lab.json("analyze runs"), &[10, 10]);
            if launcher == over_ssh {
                continue;
            }
            assert_eq!(lab.json("confirm runs")["sources"][0]["effect"], "changes-output");
            let ranks = lab.json("timing runs/run001")["runs"][0]["ranks"].clone();
            let offsets = [1, 2].map(|rank| ranks[rank]["clock_offset"].as_f64().unwrap().round());
            assert_eq!(offsets, [5000.0, 86400.0], "{ranks}");
            lab.shell(&format!(
                "racetrace report runs; racetrace export runs/run001 --format perfetto; {}",
                record.replace("out runs", "out other")
            ))
            .success();
            assert_eq!(lab.json("diff runs other")["changes"], json!([]));
        }
    }
}

#[test]
#[ignore = "needs root and Slurm; see make test-cluster"]
fn a_deadlock_across_nodes_is_predicted_forced_and_ended() {
    let lab = lab_with("errors.c");
    lab.shell("racetrace record --runs 1 --out runs -- srun --mpi=pmix --nodes 2 -n 2 ./errors persistent").success();
    let error = lab.json("confirm runs")["errors"][0].clone();
    assert_eq!([&error["kind"], &error["effect"]], ["potential-deadlock", "fails"], "{error}");
    lab.compile(Mpi::OpenMpi, "long_job.c");
    let record = "racetrace record --runs 1 --out hung -- srun --mpi=pmix --nodes 3 -n 3 ./long_job 3 hang";
    let look = "until racetrace status hung 2>&1 | grep -q 'ranks 1-2: in MPI_Recv'; do sleep 0.1; done";
    lab.shell(&format!("{record} & {look}; touch go; wait $!")).success();
    assert_eq!(manifest(&lab, "hung/run001")["standstill"], "deadlock");
}

#[test]
#[ignore = "needs root and Slurm; see make test-cluster"]
fn explain_finds_a_cause_on_other_nodes() {
    let lab = lab_with("time_steps.c");
    let record = "racetrace record --runs 1 --no-controls --out runs -- srun --mpi=pmix --nodes 3 -n 3 ./time_steps 2";
    lab.shell(&format!("echo 1 >slow; {record}; echo 2 >slow; {record}")).success();
    assert_eq!(lab.json("explain runs")["causes"][0]["kind"], "race");
}

#[test]
#[ignore = "needs root and Slurm; see make test-cluster"]
fn the_tasks_of_a_job_array_share_one_folder() {
    let lab = lab_with("chatter.c");
    lab.batch(
        "--array 1-3 --nodes 2 --ntasks 2",
        "racetrace record --runs 2 --out runs -- srun --mpi=pmix ./chatter 4",
    );
    let analysis = lab.json("analyze runs");
    assert_complete(&analysis, &[4; 6]);
    assert_eq!(analysis["verdict"], "deterministic");
}

#[test]
#[ignore = "needs root and Slurm; see make test-cluster"]
fn time_in_the_queue_counts_against_no_limit_and_is_no_difference() {
    let lab = lab_with("chatter.c");
    let record =
        "racetrace record --runs 1 --timeout 6 --stall 5 --out runs -- srun --mpi=pmix --nodes 3 -n 3 ./chatter 1";
    lab.shell(&format!("{record}; salloc --exclusive --nodes 3 sh -c 'touch held; sleep 9' & until [ -e held ]; do sleep 0.1; done; {record}")).success();
    let queued = manifest(&lab, "runs/run002");
    assert!(queued["exit"] == json!({"code": 0}) && queued["queued_seconds"].as_f64() > Some(6.0), "{queued}");
    assert_eq!(lab.json("analyze runs")["verdict"], "deterministic");
}

#[test]
#[ignore = "needs root and Slurm; see make test-cluster"]
fn a_run_that_meets_its_time_limit_is_cut_short_and_no_difference() {
    let lab = lab_with("long_job.c");
    let record = "racetrace record --runs 1 --no-controls --out runs -- srun --mpi=pmix --time 1 --nodes 2 -n 2 ./long_job 3 wait";
    let look = "until racetrace status runs/run002 2>&1 | grep -q 'rank 1: in MPI_Recv'; do sleep 0.1; done";
    lab.shell(&format!("touch go; {record}; rm go; {record} & {look}; scontrol update JobId=2 EndTime=now+1; wait $!"))
        .success();
    let analysis = lab.json("analyze runs");
    assert_eq!(of_runs(&analysis, "complete"), [true, false]);
    assert_eq!(analysis["settings"][0]["differs_in"], json!([]));
}

#[test]
#[ignore = "needs root and Slurm; see make test-cluster"]
fn a_folder_that_only_one_node_sees_is_named_as_the_cause() {
    let lab = lab_with("chatter.c");
    for out in ["/mnt/runs", "'/mnt/my runs'"] {
        for launcher in ["srun --mpi=pmix --nodes 2", "mpiexec.openmpi --host n1,n2"] {
            lab.shell(&format!("racetrace record --out {out} -- {launcher} -n 2 ./chatter 1"))
                .refused(&["does not see /mnt/"]);
        }
    }
}

#[test]
#[ignore = "needs root and Slurm; see make test-cluster"]
fn runs_on_the_nodes_own_disks_are_gathered_whole_and_replay() {
    let lab = lab_with("chatter.c");
    // The last node has no part in the first job, so it gives the second another number.
    let jobs = |exec: &str| {
        format!(
            "srun --mpi=pmix --nodelist n1,n2 --nodes 2 -n 2 {exec} ./chatter 1; srun --mpi=pmix {exec} ./chatter 5"
        )
    };
    let gather = "srun racetrace gather /mnt/runs runs";
    let record = jobs("racetrace exec --out /mnt/runs/$run --");
    let replay = format!("racetrace replay runs/first -- sh -c '{}'", jobs(""));
    lab.batch(
        "--nodes 3 --ntasks 3",
        &format!("for run in first second; do {record}; done; {gather}; {gather}; {replay}"),
    );
    let analysis = lab.json("analyze runs");
    assert_complete(&analysis, &[11, 11]);
    assert_eq!(analysis["verdict"], "deterministic");
}

#[test]
#[ignore = "needs root and Slurm; see make test-cluster"]
fn a_run_whose_jobs_share_no_node_is_gathered_whole_beside_a_node_without_ranks() {
    let lab = lab_with("chatter.c");
    let job = |node, count| {
        format!("srun --mpi=pmix -w {node} -N 1 -n 2 racetrace exec --out /mnt/runs/$run -- ./chatter {count}")
    };
    let gather = "srun --ntasks 3 --ntasks-per-node 1 racetrace gather /mnt/runs runs";
    lab.batch(
        "--nodes 3 --ntasks-per-node 2",
        &format!("for run in a b c; do {}; {}; done; {gather}", job("n1", 1), job("n2", 5)),
    );
    let analysis = lab.json("analyze runs");
    assert_complete(&analysis, &[6; 3]);
    assert_eq!(analysis["verdict"], "deterministic", "{analysis}");
}

#[test]
#[ignore = "needs root and Slurm; see make test-cluster"]
fn output_that_slurm_writes_on_the_nodes_is_compared_whatever_the_job_id_in_its_name() {
    let lab = lab_with("arrivals.c");
    let srun = "srun --mpi=pmix --nodes 3 -n 3";
    fs::write(lab.path("job.sh"), format!("#!/bin/sh\n{srun} ./arrivals\n")).unwrap();
    let commands = [
        format!("{srun} --output=task-%j.%t.out ./arrivals"),
        format!("{srun} -o %N.out ./arrivals"),
        "sbatch --wait --nodes 3 job.sh".to_owned(),
    ];
    for command in commands {
        let record = format!("racetrace record --runs 1 --no-controls --out runs -- {command}");
        lab.shell(&format!("rm -rf runs; for slow in 1 1 2; do SLOW=$slow {record}; done")).success();
        let differences =
            |runs: &str| lab.json(&format!("analyze {runs}"))["settings"][0]["output"]["differences"].clone();
        assert_eq!(differences("runs/run001 runs/run002"), json!([]), "{command}");
        assert!(differences("runs")[0]["stream"].as_str().unwrap().ends_with(".out"), "{command}");
    }
}

#[test]
#[ignore = "needs root and Slurm; see make test-cluster"]
fn a_batch_job_that_deadlocks_is_cancelled_and_no_other() {
    let lab = lab_with("long_job.c");
    fs::write(lab.path("job.sh"), "#!/bin/sh\nsrun --mpi=pmix ./long_job 3 hang\n").unwrap();
    let record = "racetrace record --runs 1 --out runs -- sbatch --wait --nodes 2 --ntasks 2 job.sh";
    lab.shell(&format!("touch go; sbatch --job-name other --wrap 'sleep 200'; {record}")).success();
    assert_eq!(lab.shell("squeue --noheader --states pending,running --format %j").success().stdout, "other\n");
}

#[test]
#[ignore = "needs root and Slurm; see make test-cluster"]
fn an_experiment_on_a_script_stops_outside_its_allocation_and_names_it() {
    let lab = lab_with("arrivals.c");
    let record = "racetrace record --runs 1 --no-controls --out runs -- sh -c 'srun --mpi=pmix ./arrivals'";
    lab.batch("--nodes 3 --ntasks 3", &format!("for slow in 1 2; do SLOW=$slow {record}; done"));
    for command in ["explain", "confirm"] {
        let (refusal, line) = (
            lab.shell(&format!("racetrace {command} runs")),
            format!("salloc --nodes 3 --ntasks 3 racetrace {command} runs"),
        );
        assert!(refusal.code == Some(2) && refusal.stderr.contains(&line), "{refusal:?}");
    }
    assert_eq!(lab.json("analyze runs")["causes"], json!([]));
}

#[test]
#[ignore = "needs root and Slurm; see make test-cluster"]
fn a_heterogeneous_job_replays_in_an_allocation_with_all_its_components() {
    let (lab, shape) = (lab_with("arrivals.c"), "--nodes 1 --ntasks 1 : --nodes 1 --ntasks 2");
    lab.batch(shape, "racetrace record --runs 1 --out runs -- srun --mpi=pmix --het-group=0,1 ./arrivals");
    let line = format!("salloc {shape} racetrace replay runs/run001");
    lab.shell("racetrace replay runs/run001").refused(&[&line]);
    lab.shell(&line).success();
}

#[test]
#[ignore = "needs root and Slurm; see make test-cluster"]
fn a_later_wait_in_the_queue_counts_against_no_limit_and_a_job_cancelled_there_is_no_failure() {
    let lab = lab_with("chatter.c");
    let job = "srun --mpi=pmix --nodes 3 -n 3 ./chatter 1";
    let script = format!("{job}; touch between; until [ -e held ]; do sleep 0.1; done; {job}");
    let record = format!("racetrace record --runs 1 --no-controls --stall 6 --out runs -- sh -c '{script}'");
    let wait = |condition: &str| format!("until {condition}; do sleep 0.1; done");
    let hold = |command: &str| {
        format!(
            "rm between held; {record} & {}; salloc --exclusive --nodes 3 sh -c 'touch held; {command}'; wait $!",
            wait("[ -e between ]")
        )
    };
    let cancel =
        format!("{}; scancel --state pending --user hpc", wait("squeue --noheader --states pending | grep -q ."));
    lab.shell(&format!("touch held; {record}; {}; {}", hold("sleep 9"), hold(&cancel))).success();
    let analysis = lab.json("analyze runs --ignore files");
    assert_eq!(analysis["settings"][0]["differs_in"], json!([]), "{analysis}");
    assert_eq!(manifest(&lab, "runs/run002")["exit"], json!({"code": 0}));
    assert_eq!(manifest(&lab, "runs/run003")["ended_in_queue"], true);
}

#[test]
#[ignore = "needs root and Slurm; see make test-cluster"]
fn sshfs_holds_runs_with_and_without_shared_memory_maps() {
    let lab = lab_with("gather_race.c");
    let home = lab.path("../lab/home/.ssh").display().to_string();
    for (name, option) in [("cached", "rw"), ("direct", "direct_io")] {
        lab.shell(&format!("mkdir {name}")).success();
        let options =
            format!("allow_other,{option},IdentityFile={home}/id_ed25519,UserKnownHostsFile={home}/known_hosts");
        for node in ["head", "n1", "n2", "n3"] {
            lab.as_root(
                node,
                &format!("mkdir /mnt/{name}; sshfs -o {options} hpc@head:$PWD/{name} /mnt/{name} >/dev/null 2>&1"),
            );
        }
        assert_holds_runs(&lab, &format!("/mnt/{name}"));
    }
}

#[test]
#[ignore = "needs root and Slurm; see make test-cluster"]
fn glusterfs_holds_runs() {
    let lab = lab_with("gather_race.c");
    let own_state = "for folder in /var/lib/glusterd /var/log/glusterfs; do mount -t tmpfs tmpfs $folder; done";
    let volume = "mkdir -m 777 /mnt/brick; gluster volume create runs head:/mnt/brick force; gluster volume start runs";
    lab.as_root("head", &format!("{own_state}; glusterd >/dev/null 2>&1; {volume}"));
    for node in ["head", "n1", "n2", "n3"] {
        let mount = "glusterfs --volfile-server head --volfile-id runs --log-file /run/gluster.log /mnt/gluster";
        lab.as_root(node, &format!("mkdir /mnt/gluster; {mount} >/dev/null 2>&1; chmod 777 /mnt/gluster"));
    }
    assert_holds_runs(&lab, "/mnt/gluster");
}

fn assert_holds_runs(lab: &Lab, folder: &str) {
    lab.shell(&format!(
        "racetrace record --runs 2 --out {folder}/runs -- srun --mpi=pmix --nodes 3 -n 6 ./gather_race"
    ))
    .success();
    assert_complete(&lab.json(&format!("analyze {folder}/runs")), &[25, 25]);
    lab.shell(&format!("racetrace replay {folder}/runs/run001 --out {folder}/replays")).success();
}

#[test]
#[cfg(feature = "cluster")]
#[ignore = "needs root and Slurm; see make test-cluster"]
fn the_nodes_share_the_analysis_of_one_run() {
    let lab = lab_with("time_steps.c");
    let srun = "srun --mpi=pmix --nodes 3 -n 3";
    lab.shell(&format!("racetrace record --runs 1 --out runs -- {srun} ./time_steps 20")).success();
    let [alone, shared] = ["", srun].map(|launcher| {
        lab.shell(&format!("RACETRACE_SEGMENT_CALLS=10 {launcher} racetrace timing runs --json")).json()
    });
    assert_eq!(alone, shared);
}
