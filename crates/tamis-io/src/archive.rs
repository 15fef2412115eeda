//! The members of archives.

use std::io::{self, Read, Seek};

use tamis_error::{Error, Result};

/// The one file in a zip archive. Its reader borrows the archive, so a thread holds both.
pub(crate) fn only_member(
    input: impl Read + Seek + Send + 'static,
) -> Result<Box<dyn Read + Send>> {
    let damaged = |error| Error::parse(format!("cannot read the zip archive: {error}"));
    let mut archive = zip::ZipArchive::new(input).map_err(damaged)?;
    let name = |index| {
        archive
            .name_for_index(index)
            .and_then(|name| Some(name.ok()?.into_owned()))
            .unwrap_or_default()
    };
    let is_data =
        |(_, name): &(usize, String)| !name.ends_with('/') && !name.starts_with("__MACOSX/");
    let members: Vec<_> =
        (0..archive.len()).map(|index| (index, name(index))).filter(is_data).collect();
    let [(index, _)] = members[..] else {
        let names: Vec<_> = members.iter().take(5).map(|(_, name)| name.as_str()).collect();
        let message =
            format!("the zip archive holds {} files, not one: {}", members.len(), names.join(", "));
        return Err(Error::parse(message).hint("extract the file that you want"));
    };
    archive.by_index(index).map_err(damaged)?;
    let (output, mut feed) = io::pipe()?;
    let copy = move || io::copy(&mut archive.by_index(index)?, &mut feed).map(drop);
    let copier = crate::new_thread("unzip").spawn(copy)?;
    Ok(Box::new(output.chain(CopierResult(Some(copier)))))
}

/// Holds no bytes, only the error of the thread that produced those before it.
struct CopierResult(Option<std::thread::JoinHandle<io::Result<()>>>);

impl Read for CopierResult {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        let Some(copier) = self.0.take() else { return Ok(0) };
        copier.join().map_err(|_| io::Error::other("the reader failed"))?.map(|()| 0)
    }
}
