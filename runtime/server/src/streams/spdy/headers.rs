//! The header blocks of SPDY/3: one zlib stream in each direction, with a preset dictionary.

use std::collections::BTreeMap;
use std::io;

use flate2::{Decompress, FlushDecompress};

/// The dictionary that the protocol fixes: these words, each after its length, and then the tail.
const WORDS: &str = "options|head|post|put|delete|trace|accept|accept-charset|accept-encoding|accept-language|accept-rang\
    es|age|allow|authorization|cache-control|connection|content-base|content-encoding|content-language|c\
    ontent-length|content-location|content-md5|content-range|content-type|date|etag|expect|expires|from|\
    host|if-match|if-modified-since|if-none-match|if-range|if-unmodified-since|last-modified|location|ma\
    x-forwards|pragma|proxy-authenticate|proxy-authorization|range|referer|retry-after|server|te|trailer\
    |transfer-encoding|upgrade|user-agent|vary|via|warning|www-authenticate|method|get|status|200 OK|ver\
    sion|HTTP/1.1|url|public|set-cookie|keep-alive|origin";
const TAIL: &str = "100101201202205206300302303304305306307402405406407408409410411412413414415416417502504505203 Non-Au\
    thoritative Information204 No Content301 Moved Permanently400 Bad Request401 Unauthorized403 Forbidd\
    en404 Not Found500 Internal Server Error501 Not Implemented503 Service UnavailableJan Feb Mar Apr Ma\
    y Jun Jul Aug Sept Oct Nov Dec 00:00:00 Mon, Tue, Wed, Thu, Fri, Sat, Sun, GMTchunked,text/html,imag\
    e/png,image/jpg,image/gif,application/xml,application/xhtml+xml,text/plain,text/javascript,publicpri\
    vatemax-age=gzip,deflate,sdchcharset=utf-8charset=iso-8859-1,utf-,*,enq=0.";

/// A zlib header, and the checksum of its dictionary.
const PREAMBLE_BYTES: usize = 6;
const MOST_BYTES: usize = 16 << 10;

fn dictionary() -> Vec<u8> {
    let words = WORDS.split('|').flat_map(|word| {
        (word.len() as u32)
            .to_be_bytes()
            .into_iter()
            .chain(word.bytes())
    });
    words.chain(TAIL.bytes()).collect()
}

/// A block of deflate that is not compressed.
fn stored(data: &[u8]) -> Vec<u8> {
    let length = data.len() as u16;
    [
        &[0][..],
        &length.to_le_bytes(),
        &(!length).to_le_bytes(),
        data,
    ]
    .concat()
}

#[derive(Default)]
pub(super) struct Headers {
    inflater: Option<Decompress>,
    has_written: bool,
}

impl Headers {
    /// By their names, which are in lower case.
    pub(super) fn read(&mut self, mut block: &[u8]) -> io::Result<BTreeMap<String, String>> {
        let inflater = match &mut self.inflater {
            Some(inflater) => inflater,
            unset => {
                // To inflate a dictionary first is the same as to preset it.
                let inflater = unset.insert(Decompress::new(false));
                inflate(inflater, &stored(&dictionary()))?;
                block = block.get(PREAMBLE_BYTES..).unwrap_or_default();
                inflater
            }
        };
        let plain = inflate(inflater, block)?;
        let mut rest = plain.get(4..).unwrap_or_default();
        let mut text = || {
            let (length, after) = rest.split_first_chunk()?;
            let (text, after) = after.split_at_checked(u32::from_be_bytes(*length) as usize)?;
            rest = after;
            Some(String::from_utf8_lossy(text).into_owned())
        };
        Ok(std::iter::from_fn(|| text().zip(text())).collect())
    }

    /// A block without headers.
    pub(super) fn write_none(&mut self) -> Vec<u8> {
        let start: &[u8] = if std::mem::replace(&mut self.has_written, true) {
            &[]
        } else {
            &[0x78, 0x01]
        };
        // The empty block makes the reader hand on what it has.
        [start, &stored(&[0; 4]), &stored(&[])].concat()
    }
}

fn inflate(inflater: &mut Decompress, block: &[u8]) -> io::Result<Vec<u8>> {
    let mut plain = Vec::with_capacity(MOST_BYTES);
    inflater.decompress_vec(block, &mut plain, FlushDecompress::Sync)?;
    match plain.len() < MOST_BYTES {
        true => Ok(plain),
        false => Err(io::Error::other("the headers of a stream are too large")),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_dictionary_has_the_checksum_that_clients_name() {
        let (low, high) = super::dictionary()
            .iter()
            .fold((1_u32, 0), |(low, high), byte| {
                let low = (low + u32::from(*byte)) % 65521;
                (low, (high + low) % 65521)
            });
        assert_eq!(high << 16 | low, 0xe3c6_a7c2);
    }
}
