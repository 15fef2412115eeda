//! Who may read an output: its owner while it is written, and then whoever could read the file that
//! it replaces.

use std::fs::{File, Metadata};
use std::io;
use std::path::Path;

pub(super) fn create_private(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create_new(true).open(path)
}

/// Gives `file` the mode of any new file in `folder`. Only making one tells what the umask and the
/// folder's default ACL come to.
pub(super) fn set_usual(file: &File, folder: &Path) -> io::Result<()> {
    let create = |path: &Path| File::create_new(path);
    let example = tempfile::Builder::new().prefix(".tamis-").make_in(folder, create)?;
    set_where_possible(file, example.as_file().metadata()?.permissions());
    Ok(())
}

/// Some file systems have no modes to set. Elsewhere a failure leaves the file private.
fn set_where_possible(file: &File, permissions: std::fs::Permissions) {
    _ = file.set_permissions(permissions);
}

/// Gives `file` the owner, group, mode and ACL of the one at `path`, or narrower ones.
#[cfg(unix)]
pub(super) fn inherit(file: &File, path: &Path, replaced: &Metadata) -> io::Result<()> {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};

    // Only root can give a file away, but anyone can choose among their own groups.
    let keeps_group = fchown(file, Some(replaced.uid()), Some(replaced.gid()))
        .or_else(|_| fchown(file, None, Some(replaced.gid())))
        .is_ok();
    let (acl, mode) = (acl::of(path)?, replaced.mode() & 0o777);
    let owner_only = mode & 0o700;
    let mode = match &acl {
        _ if keeps_group && acl::set(file, acl.as_deref()).is_ok() => mode,
        // With another group, people move between "group" and "others". Each gets what both had.
        None if acl::set(file, None).is_ok() => owner_only | ((mode >> 3 & mode & 0o7) * 0o11),
        _ => owner_only,
    };
    set_where_possible(file, std::fs::Permissions::from_mode(mode));
    Ok(())
}

#[cfg(not(unix))]
pub(super) fn inherit(file: &File, _path: &Path, replaced: &Metadata) -> io::Result<()> {
    file.set_permissions(replaced.permissions())
}

#[cfg(target_os = "linux")]
mod acl {
    use std::fs::File;
    use std::io;
    use std::path::Path;

    use rustix::fs::{XattrFlags, fremovexattr, fsetxattr, getxattr};
    use rustix::io::Errno;

    const ATTRIBUTE: &str = "system.posix_acl_access";
    const LONGEST_ATTRIBUTE: usize = 64 << 10;

    pub(super) fn of(path: &Path) -> io::Result<Option<Vec<u8>>> {
        let mut acl = vec![0; LONGEST_ATTRIBUTE];
        match getxattr(path, ATTRIBUTE, &mut acl[..]) {
            Ok(len) => Ok(Some(acl[..len].to_vec())),
            Err(Errno::NODATA | Errno::NOTSUP) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    /// None removes the one that a new file gets from its folder.
    pub(super) fn set(file: &File, acl: Option<&[u8]>) -> io::Result<()> {
        match acl {
            Some(acl) => Ok(fsetxattr(file, ATTRIBUTE, acl, XattrFlags::empty())?),
            None => match fremovexattr(file, ATTRIBUTE) {
                Err(Errno::NODATA | Errno::NOTSUP) => Ok(()),
                other => Ok(other?),
            },
        }
    }
}

/// Other systems keep their ACLs elsewhere, and do not show them in the mode.
#[cfg(all(unix, not(target_os = "linux")))]
mod acl {
    pub(super) fn of(_path: &std::path::Path) -> std::io::Result<Option<Vec<u8>>> {
        Ok(None)
    }

    pub(super) fn set(_file: &std::fs::File, _acl: Option<&[u8]>) -> std::io::Result<()> {
        Ok(())
    }
}
