//! Starts the program of an `exec`, on pipes or on a terminal.

use std::io;
use std::os::fd::OwnedFd;

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::pty::{Winsize, openpty};
use tokio::net::unix::pipe::{Receiver, Sender};
use tokio::process::Child;

use super::{KillGroupOnDrop, spawn_with, supervisor};
use crate::agent::runtime::{Attached, ContainerConfig};

const WINDOW: Winsize = Winsize {
    ws_row: 24,
    ws_col: 80,
    ws_xpixel: 0,
    ws_ypixel: 0,
};

pub(super) fn start(
    config: &ContainerConfig,
    command: &[String],
    tty: bool,
) -> io::Result<Attached> {
    if tty {
        // Unlike the originals, copies are not passed on to other programs.
        let (ours, theirs) = openpty(&WINDOW, None)
            .map_err(io::Error::from)
            .and_then(|it| Ok((it.master.try_clone()?, it.slave.try_clone()?)))?;
        fcntl(&ours, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        let child = spawn_with(
            config,
            command,
            [
                theirs.try_clone()?.into(),
                theirs.try_clone()?.into(),
                theirs.into(),
            ],
        )?;
        return Ok(Attached {
            exit: Box::pin(exit(child)),
            stdin: Box::pin(Sender::from_owned_fd_unchecked(ours.try_clone()?)?),
            stdout: Box::pin(Receiver::from_owned_fd_unchecked(ours)?),
            stderr: Box::pin(tokio::io::empty()),
        });
    }
    let ((input, stdin), (stdout, output), (stderr, errors)) =
        (io::pipe()?, io::pipe()?, io::pipe()?);
    let child = spawn_with(
        config,
        command,
        [input.into(), output.into(), errors.into()],
    )?;
    Ok(Attached {
        exit: Box::pin(exit(child)),
        stdin: Box::pin(Sender::from_owned_fd(OwnedFd::from(stdin))?),
        stdout: Box::pin(Receiver::from_owned_fd(stdout.into())?),
        stderr: Box::pin(Receiver::from_owned_fd(stderr.into())?),
    })
}

fn exit(mut child: Child) -> impl Future<Output = io::Result<i32>> {
    let group = KillGroupOnDrop(child.id().unwrap_or_default());
    async move {
        let status = child.wait().await;
        drop(group);
        Ok(supervisor::termination(status?).code())
    }
}
