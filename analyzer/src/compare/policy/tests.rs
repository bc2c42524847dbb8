use crate::compare::kernel::{Kernel, Label};
use crate::compare::policy::Policy;
use crate::compare::slices::{Pick, SliceClock, SliceRule, Slicing};
use racetrace_trace::Rank;
use serde_json::{Value, json};

fn parse(file: &Value) -> Result<Policy, String> {
    Policy::parse(&file.to_string())
}

fn listing(list: &str, name: &str, parameters: Value) -> Value {
    json!({list: [{"name": name, "params": parameters}]})
}

#[test]
fn slicing_policies_become_cuts() {
    let full = json!({"policy": "barrier_delimited_full", "ranks": [2, 0], "include_endpoints": false});
    let expected =
        Slicing { ranks: Some(vec![Rank(0), Rank(2)]), with_neighbours: false, ..Slicing::by(SliceRule::Barriers) };
    assert_eq!(parse(&full), Ok(Policy::Slicing(expected)));
    let fixed = json!({"policy": "barrier_delimited_fixed_len", "clock": "wall", "slice_len": 0.1, "ranks": "all"});
    let expected = SliceRule::BeforeBarriers { clock: SliceClock::Wall, length: 100_000_000 };
    assert_eq!(parse(&fixed), Ok(Policy::Slicing(Slicing::by(expected))));
    let sliding = json!({"policy": "fixed_len_overlapping", "clock": "logical", "slice_len": 100, "slice_overlap": 30});
    let expected = SliceRule::Windows { clock: SliceClock::Logical, length: 100, stride: 70 };
    assert_eq!(parse(&sliding), Ok(Policy::Slicing(Slicing::by(expected))));
}

#[test]
fn kernel_policies_become_kernels_and_labels() {
    let cases = [
        (
            "wlst",
            json!({"n_iters": 10, "label": "event_type"}),
            Kernel::WeisfeilerLehman { rounds: 10 },
            Label::EventType,
        ),
        ("vh", json!({"label": "process_id"}), Kernel::VertexHistogram, Label::Rank),
        ("eh", json!({"label": "logical_latency"}), Kernel::EdgeHistogram, Label::LogicalTime),
    ];
    for (name, parameters, kernel, label) in cases {
        assert_eq!(parse(&listing("kernels", name, parameters)), Ok(Policy::Kernels(vec![(kernel, label)])));
    }
}

#[test]
fn anomaly_policies_become_picks() {
    let ruptures = json!({"model": "l2", "width": 20, "n_change_points": "unknown", "penalty": true, "epsilon": false});
    let cases = [
        ("naive_max", json!({}), Pick::Maximum),
        ("increasing_median", json!({}), Pick::RisingMedian(0.0)),
        ("median_exceeds_threshold", json!({"threshold": 100}), Pick::Threshold(100.0)),
        ("kolmogorov_smirnov", json!({}), Pick::KolmogorovSmirnov(1e-4)),
        ("random", json!({"n_samples": 7}), Pick::Random(7)),
        ("ruptures_window_based", ruptures, Pick::ChangePoint { window: Some(20), count: None }),
        (
            "ruptures_binary_segmentation",
            json!({"model": "l2", "n_change_points": 3}),
            Pick::ChangePoint { window: None, count: Some(3) },
        ),
    ];
    for (name, parameters, pick) in cases {
        assert_eq!(parse(&listing("policies", name, parameters)), Ok(Policy::Picks(vec![pick])));
    }
}

#[test]
fn a_byte_order_mark_and_other_spacing_change_nothing() {
    let text = "\u{feff}\r\n{\r\n\t\"policy\" :\t\"barrier_delimited_full\"\r\n}\r\n\r\n";
    assert_eq!(Policy::parse(text), Ok(Policy::Slicing(Slicing::by(SliceRule::Barriers))));
}

#[test]
fn what_is_lacking_or_wrong_is_refused_by_name() {
    let overlapping =
        json!({"policy": "fixed_len_overlapping", "clock": "logical", "slice_len": 5, "slice_overlap": 5});
    let cases = [
        (json!({"policy": "barrier_delimited_fixed_num_vertices"}), r#"policy "barrier_delimited_fixed_num_vertices""#),
        (overlapping, r#""slice_overlap" must be"#),
        (json!({"policy": "barrier_delimited_full", "ranks": [-1]}), r#""ranks" must be"#),
        (listing("kernels", "graphlet", json!({})), r#"lacks the kernel "graphlet""#),
        (listing("kernels", "wlst", json!({"n_iters": 5, "label": "wall_time"})), r#"vertex label "wall_time""#),
        (listing("kernels", "wlst", json!({"label": "logical_time"})), r#""n_iters" is missing"#),
        (listing("policies", "chi_square", json!({})), r#"policy "chi_square""#),
        (listing("policies", "ruptures_binary_segmentation", json!({"model": "rbf", "n_change_points": 1})), "\"rbf\""),
        (json!({"kernels": []}), r#""kernels" must be a list with an entry"#),
        (json!([1]), "exactly one of the fields"),
    ];
    for (file, cause) in cases {
        let message = parse(&file).unwrap_err();
        assert!(message.contains(cause), "{message}");
    }
    assert!(Policy::parse("{\n\"policy\": }").unwrap_err().contains("line 2"));
}
