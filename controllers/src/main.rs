//! The `trimtab` binary.

fn main() -> std::process::ExitCode {
    trimtab_controllers::binary::app().main()
}
