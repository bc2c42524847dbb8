unsafe extern "C" {
    safe fn print_stack();
}

fn gather() {
    print_stack();
}

fn main() {
    (0..1).for_each(|_| gather());
}
