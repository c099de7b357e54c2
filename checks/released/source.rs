//! The released source, from git's history, and what is built from it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const COMMIT: &str = "51c1b43";

/// `DIARCHY_RELEASED` may name one that is built.
pub fn binary() -> PathBuf {
    let given = env::var_os("DIARCHY_RELEASED");
    given.map_or_else(
        || build(&export(), "diarchy", "cli,zookeeper"),
        |it| fs::canonicalize(it).unwrap(),
    )
}

/// Gives the root of the source.
pub fn export() -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(COMMIT);
    fs::create_dir_all(&folder).unwrap();
    let mut export = Command::new("git");
    export.current_dir(env!("CARGO_MANIFEST_DIR")).args(["archive", COMMIT, "--output"]);
    run(export.arg(folder.join("source.tar")));
    run(Command::new("tar").current_dir(&folder).args(["-xf", "source.tar"]));
    folder
}

pub fn build(source: &Path, program: &str, features: &str) -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    // From the root, so that no cargo settings in the folders above change the released profile.
    cargo.current_dir("/").args(["build", "--release", "--locked", "--no-default-features"]);
    cargo.args(["--bin", program, "--features", features]);
    cargo.arg("--manifest-path").arg(source.join("Cargo.toml"));
    run(cargo.arg("--target-dir").arg(source.join("target")));
    source.join("target/release").join(program)
}

fn run(command: &mut Command) {
    assert!(command.status().unwrap().success(), "{command:?}");
}
