//! The output of a run on disk: numbered segments, of which the newest two are kept.
//!
//! Each line begins with its time in microseconds and a space. So does each segment, even within a
//! line.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
use trimtab::Time;
use trimtab::resource::ByteStream;

use super::run_folder::RunFolder;
use crate::agent::runtime::LogOptions;
use crate::agent::shortage::is_shortage;

const SEGMENT_BYTES: usize = 4 << 20;
const STAMP_BYTES: usize = 17;
const FOLLOW_POLL: Duration = Duration::from_millis(100);

pub(super) struct LogWriter {
    folder: RunFolder,
    segment_bytes: usize,
    next_number: u32,
    segment: Option<File>,
    length: usize,
    within_line: bool,
}

impl LogWriter {
    pub(super) fn new(folder: RunFolder) -> Self {
        Self {
            folder,
            segment_bytes: SEGMENT_BYTES,
            next_number: 0,
            segment: None,
            length: 0,
            within_line: false,
        }
    }

    pub(super) fn append(&mut self, output: &[u8], now: Time) -> io::Result<()> {
        // After a failed write the segment may end within a stamp, so it is not used again.
        let mut segment = match self.segment.take() {
            Some(segment) if self.length < self.segment_bytes => segment,
            _ => self.next_segment()?,
        };
        let (stamp, mut stamped) = (format!("{:016} ", now.unix_micros().max(0)), Vec::new());
        for piece in output.split_inclusive(|byte| *byte == b'\n') {
            if !self.within_line {
                stamped.extend_from_slice(stamp.as_bytes());
            }
            stamped.extend_from_slice(piece);
            self.within_line = !piece.ends_with(b"\n");
        }
        segment.write_all(&stamped)?;
        self.length += stamped.len();
        self.segment = Some(segment);
        Ok(())
    }

    fn next_segment(&mut self) -> io::Result<File> {
        if let Some(stale) = self.next_number.checked_sub(2) {
            let _ = fs::remove_file(self.folder.log_segment(stale));
        }
        let segment = File::create(self.folder.log_segment(self.next_number))?;
        (self.next_number, self.length, self.within_line) =
            (self.next_number.saturating_add(1), 0, false);
        Ok(segment)
    }
}

/// Turns the stored bytes into those that were asked for.
struct Decoder {
    options: LogOptions,
    stamp: Vec<u8>,
    /// Whether the line began in this or an earlier segment.
    within_line: bool,
    skips_line: bool,
}

impl Decoder {
    fn decode(&mut self, stored: &[u8], text: &mut Vec<u8>) {
        for piece in stored.split_inclusive(|byte| *byte == b'\n') {
            let (stamp, rest) = piece.split_at(piece.len().min(STAMP_BYTES - self.stamp.len()));
            self.stamp.extend_from_slice(stamp);
            if !rest.is_empty() && !self.within_line {
                self.begin_line(text);
            }
            if !self.skips_line {
                text.extend_from_slice(rest);
            }
            if piece.ends_with(b"\n") {
                self.stamp.clear();
                self.within_line = false;
            }
        }
    }

    fn begin_line(&mut self, text: &mut Vec<u8>) {
        let micros: i64 = String::from_utf8_lossy(&self.stamp)
            .trim()
            .parse()
            .unwrap_or_default();
        let time = Time::from_unix_micros(micros);
        self.within_line = true;
        self.skips_line = self.options.since.is_some_and(|since| time < since);
        if self.options.timestamps && !self.skips_line {
            let stamp = format!(
                "{}.{:06}000Z ",
                time.to_string().trim_end_matches('Z'),
                micros % 1_000_000
            );
            text.extend_from_slice(stamp.as_bytes());
        }
    }
}

struct LogReader {
    folder: RunFolder,
    segment: Option<(u32, File)>,
    decoder: Decoder,
}

impl LogReader {
    /// Adds all that was written since the last call and is still kept. After an error, it can go
    /// on where it was.
    fn read_on(&mut self, text: &mut Vec<u8>) -> io::Result<()> {
        let numbers = self.folder.log_segments()?;
        // Listed first: a segment that has a successor is complete.
        self.drain(text)?;
        let current = self.segment.as_ref().map(|(number, _)| *number);
        for number in numbers.into_iter().filter(|number| Some(*number) > current) {
            let file = match File::open(self.folder.log_segment(number)) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                file => file?,
            };
            self.segment = Some((number, file));
            self.decoder.stamp.clear();
            self.drain(text)?;
        }
        Ok(())
    }

    fn drain(&mut self, text: &mut Vec<u8>) -> io::Result<()> {
        let mut stored = Vec::new();
        if let Some((_, file)) = &mut self.segment {
            file.read_to_end(&mut stored)?;
        }
        self.decoder.decode(&stored, text);
        Ok(())
    }
}

pub(super) fn open(folder: RunFolder, options: LogOptions) -> ByteStream {
    let (near, far) = tokio::io::duplex(64 * 1024);
    tokio::spawn(send(folder, options, far));
    Box::pin(near)
}

async fn send(folder: RunFolder, options: LogOptions, mut to: DuplexStream) -> io::Result<()> {
    let decoder = Decoder {
        options,
        stamp: Vec::new(),
        within_line: false,
        skips_line: false,
    };
    let (mut reader, mut tail_lines) = (
        LogReader {
            folder,
            segment: None,
            decoder,
        },
        options.tail_lines,
    );
    let mut text = Vec::new();
    loop {
        let mut goes_on = options.follow && reader.folder.is_supervised();
        let read;
        (read, reader, text) =
            tokio::task::spawn_blocking(move || (reader.read_on(&mut text), reader, text)).await?;
        match read {
            Ok(()) => {
                let text = std::mem::take(&mut text);
                to.write_all(tail_lines.take().map_or(&text, |lines| tail(&text, lines)))
                    .await?;
            }
            Err(error) if is_shortage(&error) => goes_on = true,
            Err(error) => return Err(error),
        }
        // The other end never writes, so a read ends only when it is dropped.
        if !goes_on
            || tokio::time::timeout(FOLLOW_POLL, to.read_u8())
                .await
                .is_ok()
        {
            return Ok(());
        }
    }
}

fn tail(text: &[u8], lines: usize) -> &[u8] {
    let length: usize = text
        .split_inclusive(|byte| *byte == b'\n')
        .rev()
        .take(lines)
        .map(<[u8]>::len)
        .sum();
    &text[text.len() - length..]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(seconds: i64) -> Time {
        Time::from_unix_micros(seconds * 1_000_000)
    }

    async fn read(folder: &RunFolder, options: LogOptions) -> String {
        let mut text = String::new();
        open(folder.clone(), options)
            .read_to_string(&mut text)
            .await
            .unwrap();
        text
    }

    #[tokio::test]
    async fn a_log_is_read_whole_or_in_part() {
        let directory = tempfile::tempdir().unwrap();
        let folder = RunFolder(directory.path().into());
        let mut writer = LogWriter {
            segment_bytes: 40,
            ..LogWriter::new(folder.clone())
        };
        writer.append(b"one\n\ntw", at(1)).unwrap();
        writer.append(b"o\nthree", at(2)).unwrap();
        assert_eq!(folder.log_segments().unwrap(), [0, 1]);
        let all = LogOptions::default();
        assert_eq!(read(&folder, all).await, "one\n\ntwo\nthree");
        assert_eq!(
            read(
                &folder,
                LogOptions {
                    tail_lines: Some(2),
                    ..all
                }
            )
            .await,
            "two\nthree"
        );
        assert_eq!(
            read(
                &folder,
                LogOptions {
                    tail_lines: Some(0),
                    ..all
                }
            )
            .await,
            ""
        );
        let late = LogOptions {
            since: Some(at(2)),
            timestamps: true,
            follow: true,
            ..all
        };
        assert_eq!(
            read(&folder, late).await,
            "1970-01-01T00:00:02.000000000Z three"
        );
    }

    #[tokio::test]
    async fn a_log_keeps_its_end_and_stays_bounded() {
        let directory = tempfile::tempdir().unwrap();
        let folder = RunFolder(directory.path().into());
        let mut writer = LogWriter {
            segment_bytes: 1000,
            ..LogWriter::new(folder.clone())
        };
        (0..1000).for_each(|line| {
            writer
                .append(format!("{line}\n").as_bytes(), at(1))
                .unwrap()
        });
        let sizes = fs::read_dir(folder.path())
            .unwrap()
            .map(|entry| entry.unwrap().metadata().unwrap().len());
        assert!(sizes.sum::<u64>() < 2100);
        let lines: Vec<u32> = read(&folder, LogOptions::default())
            .await
            .lines()
            .map(|n| n.parse().unwrap())
            .collect();
        assert!(lines.len() > 40);
        assert_eq!(lines, (lines[0]..1000).collect::<Vec<_>>());
    }
}
