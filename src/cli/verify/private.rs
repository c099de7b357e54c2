//! Files that may hold users' messages.

use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;

const OWNER_ONLY: u32 = 0o600;

/// Like [`File::create`], but only this user can read the file, even if it was there before.
pub fn create(path: &Path) -> io::Result<File> {
    let file =
        File::options().write(true).create(true).truncate(true).mode(OWNER_ONLY).open(path)?;
    // A terminal or `/dev/null` is not ours to change.
    if file.metadata()?.is_file() {
        file.set_permissions(Permissions::from_mode(OWNER_ONLY))?;
    }
    Ok(file)
}
