//! What keeps a file from taking all memory or time.

use trimtab_core::resource::meta::MAX_DEPTH;

use super::Fault;

const MIB: usize = 1 << 20;
pub(super) const MAX_FILE_BYTES: u64 = 64 * MIB as u64;
const MAX_OBJECT_BYTES: usize = 3 * MIB;
const MAX_OBJECT_VALUES: usize = 200_000;
/// What the parser reads in well under a second.
const MAX_FILE_VALUES: usize = 1_000_000;
/// Lines and documents cost time even when they are empty.
const MAX_LINES: usize = 4_000_000;
const MAX_DOCUMENTS: usize = 250_000;
/// Aliases may copy this many values, and [`COPIES_PER_VALUE`] more for each that the file spells
/// out.
const FREE_COPIES: usize = 100_000;
const COPIES_PER_VALUE: usize = 10;
/// Copying this much text counts as copying one value.
const BYTES_PER_COPY: usize = 128;

pub(super) fn check_file_size(bytes: u64) -> Result<(), Fault> {
    if bytes > MAX_FILE_BYTES {
        return Err(Fault::of_whole(format!(
            "larger than the limit of {} MiB; split it",
            MAX_FILE_BYTES >> 20
        )));
    }
    Ok(())
}

pub(super) fn check_lines(text: &str) -> Result<(), Fault> {
    let count = |end| text.bytes().filter(|byte| *byte == end).count();
    if text.len() > MAX_LINES && count(b'\n').max(count(b'\r')) > MAX_LINES {
        return Err(Fault::of_whole(format!(
            "more lines than the limit of {MAX_LINES}; split it"
        )));
    }
    Ok(())
}

pub(super) fn too_deep() -> String {
    format!("nested deeper than the limit of {MAX_DEPTH} levels")
}

/// The extent of a value, with all that it holds.
#[derive(Clone, Copy, Default)]
pub(super) struct Size {
    values: usize,
    bytes: usize,
    depth: usize,
}

impl Size {
    pub(super) fn of_one(bytes: usize) -> Self {
        Self {
            values: 1,
            bytes,
            depth: 1,
        }
    }

    pub(super) fn hold(&mut self, child: Self) {
        self.values += child.values;
        self.bytes += child.bytes;
        self.depth = self.depth.max(child.depth + 1);
    }
}

/// What a file, and the object that is being read, have used.
#[derive(Default)]
pub(super) struct Budget {
    object: Size,
    spelled: usize,
    copied: usize,
    documents: usize,
}

impl Budget {
    /// The values of the file so far, with aliases expanded.
    pub(super) fn values(&self) -> usize {
        self.spelled + self.copied
    }

    pub(super) fn start_document(&mut self) -> Result<(), String> {
        self.start_object();
        self.documents += 1;
        if self.documents > MAX_DOCUMENTS {
            return Err(format!(
                "the file has more documents than the limit of {MAX_DOCUMENTS}; split it"
            ));
        }
        Ok(())
    }

    pub(super) fn start_object(&mut self) {
        self.object = Size::default();
    }

    /// Counts a value that the file spells out, under `parents` collections.
    pub(super) fn spell(&mut self, size: Size, parents: usize) -> Result<(), String> {
        self.spelled += 1;
        self.place(size, parents)
    }

    /// Counts a copy for an anchor or an alias, before it is made.
    pub(super) fn copy(&mut self, size: Size) -> Result<(), String> {
        self.copied += size.values + size.bytes / BYTES_PER_COPY;
        if self.copied > FREE_COPIES + COPIES_PER_VALUE * self.spelled {
            return Err(format!(
                "aliases make the file over {COPIES_PER_VALUE} times as large; use fewer"
            ));
        }
        Ok(())
    }

    pub(super) fn place(&mut self, size: Size, parents: usize) -> Result<(), String> {
        self.object.hold(size);
        if parents + size.depth > MAX_DEPTH {
            Err(too_deep())
        } else if self.object.bytes > MAX_OBJECT_BYTES {
            Err(format!(
                "the object is larger than the limit of {} MiB",
                MAX_OBJECT_BYTES / MIB
            ))
        } else if self.object.values > MAX_OBJECT_VALUES {
            Err(format!(
                "the object has more keys and values than the limit of {MAX_OBJECT_VALUES}"
            ))
        } else if self.values() > MAX_FILE_VALUES {
            Err(format!(
                "the file has more keys and values than the limit of {MAX_FILE_VALUES}; split it"
            ))
        } else {
            Ok(())
        }
    }
}
