//! Telling a process from a later one with the same pid.

use std::{fs, io};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};

use crate::agent::shortage::is_shortage;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct ProcessId {
    pub(super) pid: u32,
    /// The boot, and the tick at which the process started. `None` where there is no `/proc`.
    pub(super) birth: Option<String>,
}

impl ProcessId {
    pub(super) fn of(pid: u32) -> io::Result<Self> {
        Ok(Self {
            pid,
            birth: birth(pid)?,
        })
    }

    /// Kills the group that the process leads, but only if this is provably still that process.
    pub(super) fn kill_group(&self) -> io::Result<()> {
        if self.birth.is_some() && birth(self.pid)? == self.birth {
            signal_group(self.pid, Signal::SIGKILL);
        }
        Ok(())
    }
}

/// It fails only for a shortage, which must not pass for the end of the process.
fn birth(pid: u32) -> io::Result<Option<String>> {
    let read = |path: &str| match fs::read(path) {
        Err(error) if is_shortage(&error) => Err(error),
        content => Ok(content
            .ok()
            .map(|content| String::from_utf8_lossy(&content).into_owned())),
    };
    let (stat, boot) = (
        read(&format!("/proc/{pid}/stat"))?,
        read("/proc/sys/kernel/random/boot_id")?,
    );
    // The program's name, in brackets, may hold anything. The start time is the twentieth field
    // after it.
    let tick = stat
        .as_ref()
        .and_then(|stat| stat.rsplit_once(')')?.1.split_whitespace().nth(19));
    Ok(boot
        .zip(tick)
        .map(|(boot, tick)| format!("{}/{tick}", boot.trim())))
}

/// It is no error if the group is empty.
pub(super) fn signal_group(leader: u32, signal: Signal) {
    // To the system, 0 is the caller's own group and 1 is everybody.
    if let Ok(leader @ 2..) = i32::try_from(leader) {
        let _ = killpg(Pid::from_raw(leader), signal);
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::os::unix::process::{CommandExt, ExitStatusExt};
    use std::process::Command;

    use super::*;

    /// The signal that ends a process which is first given to `kill_group`, and then sent SIGTERM.
    fn fatal_signal(id: impl Fn(u32) -> ProcessId) -> Option<i32> {
        let mut child = Command::new("sleep")
            .arg("60")
            .process_group(0)
            .spawn()
            .unwrap();
        id(child.id()).kill_group().unwrap();
        signal_group(child.id(), Signal::SIGTERM);
        child.wait().unwrap().signal()
    }

    #[test]
    fn a_process_that_merely_has_the_pid_is_not_signalled() {
        assert_eq!(fatal_signal(|pid| ProcessId::of(pid).unwrap()), Some(9));
        assert_eq!(
            fatal_signal(|pid| ProcessId {
                pid,
                birth: birth(pid).unwrap().map(|birth| birth + "0")
            }),
            Some(15)
        );
        assert_eq!(fatal_signal(|pid| ProcessId { pid, birth: None }), Some(15));
    }
}
