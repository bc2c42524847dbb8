//! `racetrace completions`.

use crate::support::{Scratch, run};

#[test]
fn bash_completes_an_option_with_the_script() {
    let scratch = Scratch::new();
    scratch.write("completions", &scratch.racetrace(&["completions", "bash"]).success().stdout);
    let typing = ". ./completions; COMP_WORDS=(racetrace record --ti) COMP_CWORD=2; _racetrace racetrace --ti record";
    let completed = run(scratch.command("bash").args(["-c", &format!("{typing}; echo $COMPREPLY")])).success();
    assert_eq!(completed.stdout, "--timeout\n");
}

#[test]
fn each_command_has_a_manual_page_with_its_options_and_examples() {
    let scratch = Scratch::new();
    scratch.racetrace(&["man", "pages"]).success();
    assert!(scratch.read("pages/racetrace.1").contains(r"racetrace\-explain(1)"));
    let page = scratch.read("pages/racetrace-record.1");
    assert!(page.contains(r"\-\-timeout") && page.contains(".nf\n# Twenty runs"), "{page}");
}
