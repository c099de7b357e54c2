//! This build beside the released one, on this machine and in one run. A run of all the cases
//! rewrites the table of `docs/benchmarks.md`, which gives the method.
//!
//! `cargo bench --bench released [-- CASE…]`

#[cfg(target_os = "linux")]
mod cases;
#[cfg(target_os = "linux")]
mod orders;
#[cfg(target_os = "linux")]
mod rivals;
#[cfg(target_os = "linux")]
#[path = "../../checks/released/source.rs"]
mod source;
#[cfg(target_os = "linux")]
#[path = "../support/mod.rs"]
mod support;

#[cfg(target_os = "linux")]
fn main() -> anyhow::Result<()> {
    use anyhow::Context;
    use support::{client, run, servers};

    if client::is_called() {
        return client::main().map_err(anyhow::Error::from_boxed);
    }
    if !run::is_wanted() {
        return Ok(());
    }
    let (chosen, mut rivals) = (run::chosen(&cases::ALL)?, rivals::Rivals::new()?);
    servers::allow_many_files();
    for (name, case) in &chosen {
        case(&mut rivals).with_context(|| format!("{name} failed"))?;
    }
    rivals.finish().publish_if(chosen.len() == cases::ALL.len(), "released")
}

#[cfg(not(target_os = "linux"))]
fn main() {
    eprintln!("the benchmark needs Linux network namespaces");
}
