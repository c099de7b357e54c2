# Sourced. Copies the core and its checks into one small crate, which is rebuilt in a second or two.
root=$(cd "$(dirname "$0")/../.." && pwd)
scratch=${SCRATCH:-$root/target/mutants}
mkdir -p "$scratch"
cd "$scratch"
rm -rf src
cp -R "$root/checks/scenarios" src
cp -R "$root/src/protocol" "$root"/checks/{properties,guards} "$root/models/refinement" src
cp "$root/checks/mutants/manifest.toml" Cargo.toml
cp "$root/Cargo.lock" .
# Expanding serde's derives would be a quarter of each build. Every line keeps its number.
perl -pi -e 's/,? ?Serialize, Deserialize//; s/^\s*(use serde|#\[serde).*//' src/protocol/*.rs
perl -0pi -e 's/^impl\S* (Des|S)erialize.*?^}/"\n" x ($& =~ tr{\n}{})/gmse' src/protocol/*.rs
mv src/properties/{main,mod}.rs
mv src/guards/{main,mod}.rs
mv src/main.rs src/lib.rs
printf '%s\n' 'extern crate alloc;' 'extern crate self as diarchy;' 'pub mod protocol;' \
    'mod guards;' 'mod properties;' 'pub mod refinement;' 'use refinement as models;' >>src/lib.rs
unset CARGO_TARGET_DIR
export CARGO_INCREMENTAL=1 RUST_BACKTRACE=0
# A mutant that loops while it sends must not take the machine's memory with it.
ulimit -v 4000000 2>/dev/null || true
