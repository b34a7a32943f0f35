//! The `trimtab` binary.

// Under load, a quarter of the time goes to the system's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    trimtab_controllers::binary::main()
}
