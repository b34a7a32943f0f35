//! Where a walk is in an object. It lives on the stack and costs nothing until it is printed.

use std::fmt;

#[derive(Clone, Copy)]
pub(super) enum Path<'a> {
    Root,
    Key(&'a Path<'a>, &'a str),
    /// A key of a map. Some of Kubernetes' errors have it in brackets, as `{:#}` writes it.
    Entry(&'a Path<'a>, &'a str),
    Index(&'a Path<'a>, usize),
}

impl fmt::Display for Path<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Root => Ok(()),
            Self::Entry(parent, key) if f.alternate() => {
                write!(f, "{parent:#}[{}]", key.escape_debug())
            }
            Self::Key(Self::Root, key) | Self::Entry(Self::Root, key) => {
                write!(f, "{}", key.escape_debug())
            }
            Self::Key(parent, key) | Self::Entry(parent, key) => parent
                .fmt(f)
                .and_then(|()| write!(f, ".{}", key.escape_debug())),
            Self::Index(parent, index) => parent.fmt(f).and_then(|()| write!(f, "[{index}]")),
        }
    }
}
