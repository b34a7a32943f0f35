//! Child processes, ports and waiting.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Mutex;
use std::time::{Duration, Instant};

const PATIENCE: Duration = Duration::from_secs(180);

/// Whether all these programs are on `PATH`.
pub fn have(programs: &[&str]) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let is_missing = |program: &&&str| {
        !std::env::split_paths(&path).any(|folder| folder.join(program).is_file())
    };
    let Some(missing) = programs.iter().find(is_missing) else {
        return true;
    };
    let test = std::thread::current().name().unwrap_or("a test").to_owned();
    assert!(
        std::env::var("CI").as_deref() != Ok("true"),
        "{test} needs {missing} on PATH"
    );
    // Written past the harness, which hides what a passing test prints.
    let _ = writeln!(
        std::io::stderr(),
        "SKIPPED {test}: {missing} is not on PATH; `cargo xtask test` installs it"
    );
    false
}

/// A port that stays free for a server that is about to start, or to start again.
///
/// It is below the range from which the system gives ports to connections, and a lock keeps other
/// tests off it.
pub fn free_port() -> u16 {
    static HELD: Mutex<Vec<File>> = Mutex::new(Vec::new());
    let locks = std::env::temp_dir().join("trimtab-test-ports");
    fs::create_dir_all(&locks).unwrap();
    let reserve = |port: &u16| {
        let lock = File::create(locks.join(port.to_string()))
            .ok()
            .filter(|lock| lock.try_lock().is_ok());
        let lock = lock.filter(|_| TcpListener::bind(("127.0.0.1", *port)).is_ok());
        lock.map(|lock| HELD.lock().unwrap().push(lock)).is_some()
    };
    (21000..32000).find(reserve).expect("a free port")
}

/// Polls until `probe` gives something, and panics if that takes minutes.
pub fn wait_until<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(
            started.elapsed() < PATIENCE,
            "timed out waiting until {what}"
        );
        std::thread::sleep(
            (started.elapsed() / 10).clamp(Duration::from_millis(10), Duration::from_millis(250)),
        );
    }
}

/// The whole answer to a plain HTTP request on loopback, if its status is 200.
pub fn http_get(port: u16, path: &str) -> Option<String> {
    let mut stream = TcpStream::connect(("127.0.0.1", port)).ok()?;
    stream.set_read_timeout(Some(Duration::from_secs(3))).ok()?;
    stream
        .write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes())
        .ok()?;
    let mut answer = String::new();
    stream.read_to_string(&mut answer).ok()?;
    (answer.split(' ').nth(1) == Some("200")).then_some(answer)
}

/// A program that can be killed, paused and started again. Its output goes to a log.
pub struct Process {
    program: OsString,
    arguments: Vec<OsString>,
    log: PathBuf,
    child: Child,
}

impl Process {
    pub fn start(program: impl AsRef<OsStr>, arguments: &[impl AsRef<OsStr>], log: &Path) -> Self {
        let program = program.as_ref().to_owned();
        let arguments: Vec<_> = arguments
            .iter()
            .map(|argument| argument.as_ref().to_owned())
            .collect();
        Self {
            child: spawn(&program, &arguments, log),
            program,
            arguments,
            log: log.to_owned(),
        }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().unwrap()
    }

    /// Like [`wait_until`], but fails at once, with the log, if the process ends.
    pub fn wait_until<T>(&mut self, what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
        wait_until(what, || {
            assert!(
                self.exit_status().is_none(),
                "the process ended before {what}:\n{}",
                self.log()
            );
            probe()
        })
    }

    /// Sends a signal such as `STOP`, `CONT` or `TERM`, unless the process has ended.
    pub fn signal(&mut self, name: &str) {
        if self.exit_status().is_none() {
            let script = r#"kill -s "$0" "$1""#;
            assert!(
                Command::new("sh")
                    .args(["-c", script, name, &self.id().to_string()])
                    .status()
                    .unwrap()
                    .success()
            );
        }
    }

    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    /// Kills it if it runs, and starts it with the same arguments.
    pub fn restart(&mut self) {
        self.kill();
        self.child = spawn(&self.program, &self.arguments, &self.log);
    }
}

fn spawn(program: &OsStr, arguments: &[OsString], log: &Path) -> Child {
    let log = File::options().create(true).append(true).open(log).unwrap();
    let mut command = Command::new(program);
    command
        .args(arguments)
        .stdin(Stdio::null())
        .stdout(log.try_clone().unwrap())
        .stderr(log);
    command
        .spawn()
        .unwrap_or_else(|error| panic!("cannot start {}: {error}", program.display()))
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}
