//! A TCP proxy on loopback, for faults between a client and a server.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;

pub struct Proxy {
    pub port: u16,
    state: Arc<Links>,
}

#[derive(Default)]
struct Links {
    /// For requests and for answers: whether they are held back.
    held: [AtomicBool; 2],
    held_back: Mutex<Vec<u8>>,
    closed: AtomicBool,
    open: Mutex<Vec<TcpStream>>,
}

impl Proxy {
    pub fn to(target: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self {
            port: listener.local_addr().unwrap().port(),
            state: Arc::default(),
        };
        let state = proxy.state.clone();
        thread::spawn(move || {
            for client in listener
                .incoming()
                .flatten()
                .take_while(|_| !state.closed.load(Ordering::SeqCst))
            {
                let Ok(server) = TcpStream::connect(("127.0.0.1", target)) else {
                    continue;
                };
                for (direction, (from, to)) in [(&client, &server), (&server, &client)]
                    .into_iter()
                    .enumerate()
                {
                    let (from, to, state) = (
                        from.try_clone().unwrap(),
                        to.try_clone().unwrap(),
                        state.clone(),
                    );
                    thread::spawn(move || state.pump(direction, from, to));
                }
                state.open.lock().unwrap().push(client);
            }
        });
        proxy
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// Holds back traffic and leaves the connections open. What was held back arrives once it is
    /// let go.
    pub fn hold(&self, requests: bool, answers: bool) {
        self.state.held_back.lock().unwrap().clear();
        self.state.held[0].store(requests, Ordering::SeqCst);
        self.state.held[1].store(answers, Ordering::SeqCst);
    }

    /// Whether a text is among what is being held back.
    pub fn holds(&self, text: &str) -> bool {
        String::from_utf8_lossy(&self.state.held_back.lock().unwrap()).contains(text)
    }

    /// Closes the clients' side of the open connections.
    pub fn cut(&self) {
        self.state
            .open
            .lock()
            .unwrap()
            .drain(..)
            .for_each(|client| drop(client.shutdown(Shutdown::Both)));
    }
}

impl Links {
    fn pump(&self, direction: usize, mut from: TcpStream, mut to: TcpStream) {
        let (queue, queued) = mpsc::channel::<Vec<u8>>();
        let is_held = || self.held[direction].load(Ordering::SeqCst);
        let _ = to.set_nodelay(true);
        thread::scope(|scope| {
            scope.spawn(move || {
                let _ = queued.iter().try_for_each(|chunk| {
                    while is_held() {
                        thread::sleep(std::time::Duration::from_millis(10));
                    }
                    to.write_all(&chunk)
                });
                let _ = to.shutdown(Shutdown::Write);
            });
            let mut buffer = vec![0; 64 << 10];
            while let Ok(length @ 1..) = from.read(&mut buffer) {
                if is_held() {
                    self.held_back.lock().unwrap().extend(&buffer[..length]);
                }
                let _ = queue.send(buffer[..length].to_vec());
            }
            drop(queue);
        });
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.state.closed.store(true, Ordering::SeqCst);
        self.hold(false, false);
        self.cut();
        // Wakes the listener, so that it sees that it is closed.
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}
