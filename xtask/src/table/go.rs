//! Reads struct types from a Go executable.
//!
//! OpenAPI does not say whether a field is a pointer, whether JSON omits its zero, or what its
//! protobuf number is. Go keeps all of that in the executable for reflection. The layout is that of
//! `internal/abi` on 64-bit Linux.

use std::collections::BTreeMap;

const KIND_POINTER: u8 = 22;
const KIND_STRUCT: u8 = 25;
/// The type has a name, and a package record follows it.
const NAMED_IN_PACKAGE: u8 = 0b101;
const FIELD_SIZE: usize = 24;

/// A field as JSON shows it: those of embedded structs are inlined.
pub struct Field {
    /// Protobuf numbers, from the outer message inwards.
    pub numbers: Vec<u32>,
    pub pointer: bool,
    pub is_struct: bool,
    pub omit_empty: bool,
}

pub struct Executable {
    bytes: Vec<u8>,
    /// Where the type records start and end in the file. Names are offsets from the start.
    types: (usize, usize),
    /// An address less this is a position in the file.
    shift: usize,
}

impl Executable {
    pub fn new(bytes: Vec<u8>) -> Option<Self> {
        let mut this = Self {
            bytes,
            types: (0, 0),
            shift: 0,
        };
        this.bytes.starts_with(b"\x7fELF\x02\x01").then_some(())?;
        let header = this
            .section(".data.rel.ro")
            .or_else(|| this.section(".rodata"))?;
        let (address, start, size) = (
            this.int(header + 16, 8)?,
            this.int(header + 24, 8)?,
            this.int(header + 32, 8)?,
        );
        (this.types, this.shift) = (
            (start, start.checked_add(size)?),
            address.checked_sub(start)?,
        );
        Some(this)
    }

    /// The position of each named struct, by its name in OpenAPI.
    pub fn structs(&self) -> BTreeMap<String, usize> {
        (self.types.0..self.types.1)
            .step_by(8)
            .filter_map(|at| Some((self.struct_name(at)?, at)))
            .collect()
    }

    /// The fields of the struct at a position, by JSON name.
    pub fn fields(&self, at: usize) -> Option<BTreeMap<String, Field>> {
        let mut fields = BTreeMap::new();
        for index in 0..self.int(at + 64, 8)? {
            let record = self.pointer(at + 56)? + index * FIELD_SIZE;
            let (name, field_type) = (self.pointer(record)?, self.pointer(record + 8)?);
            let tags = self.tags(name).unwrap_or_default();
            let json: Vec<_> = tag(tags, "json").split(',').collect();
            let number: Option<u32> = tag(tags, "protobuf")
                .split(',')
                .nth(1)
                .and_then(|number| number.parse().ok());
            let kind = self.kind(field_type)?;
            if json[0].is_empty() && kind == KIND_STRUCT {
                for (name, mut field) in self.fields(field_type)? {
                    field.numbers = number.map_or(Vec::new(), |number| {
                        [&[number], &field.numbers[..]].concat()
                    });
                    fields.insert(name, field);
                }
            } else {
                let field = Field {
                    numbers: number.into_iter().collect(),
                    pointer: kind == KIND_POINTER,
                    is_struct: kind == KIND_STRUCT && !json.contains(&"omitzero"),
                    omit_empty: json.contains(&"omitempty"),
                };
                fields.insert(json[0].to_owned(), field);
            }
        }
        Some(fields)
    }

    fn section(&self, name: &str) -> Option<usize> {
        let (table, size, count) = (self.int(0x28, 8)?, self.int(0x3a, 2)?, self.int(0x3c, 2)?);
        let names = self.int(table + self.int(0x3e, 2)? * size + 24, 8)?;
        let name_of = |header| {
            self.bytes
                .get(names + self.int(header, 4)?..)?
                .split(|byte| *byte == 0)
                .next()
        };
        (0..count)
            .map(|index| table + index * size)
            .find(|header| name_of(*header) == Some(name.as_bytes()))
    }

    fn struct_name(&self, at: usize) -> Option<String> {
        (self.kind(at)? == KIND_STRUCT
            && self.bytes.get(at + 20)? & NAMED_IN_PACKAGE == NAMED_IN_PACKAGE)
            .then_some(())?;
        let name = self
            .text(self.types.0 + self.int(at + 40, 4)? + 1)?
            .0
            .rsplit('.')
            .next()?;
        let package = self
            .text(self.types.0 + self.int(at + 80, 4)? + 1)?
            .0
            .strip_prefix("k8s.io/")?;
        Some(format!("io.k8s.{}.{name}", package.replace('/', ".")))
    }

    fn kind(&self, at: usize) -> Option<u8> {
        Some(self.bytes.get(at + 23)? & 0x1f)
    }

    /// A name record is a byte of flags, the name, and the tags if the second bit is set.
    fn tags(&self, name: usize) -> Option<&str> {
        (self.bytes.get(name)? & 2 != 0).then_some(())?;
        Some(self.text(self.text(name + 1)?.1)?.0)
    }

    /// Text that follows its length, and where it ends.
    fn text(&self, at: usize) -> Option<(&str, usize)> {
        let (start, length) = match self.int(at, 1)? {
            short @ ..0x80 => (at + 1, short),
            low => (at + 2, low & 0x7f | self.int(at + 1, 1)? << 7),
        };
        Some((
            str::from_utf8(self.bytes.get(start..start + length)?).ok()?,
            start + length,
        ))
    }

    fn pointer(&self, at: usize) -> Option<usize> {
        self.int(at, 8)?.checked_sub(self.shift)
    }

    fn int(&self, at: usize, size: usize) -> Option<usize> {
        Some(
            self.bytes
                .get(at..at.checked_add(size)?)?
                .iter()
                .rfold(0, |value, byte| value << 8 | usize::from(*byte)),
        )
    }
}

fn tag<'a>(tags: &'a str, name: &str) -> &'a str {
    tags.split_once(&format!("{name}:\""))
        .and_then(|(_, rest)| rest.split('"').next())
        .unwrap_or_default()
}
