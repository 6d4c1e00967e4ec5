//! A TCP relay that stands for one party's link to the coordinator, and can watch, stall or cut it.

use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};

#[derive(Default)]
pub struct Link {
    /// `None` drops new connections.
    pub target: Option<SocketAddr>,
    /// How many bytes the party has sent.
    pub sent: usize,
    /// Nothing passes in either direction while `sent` is at or past this.
    pub stall_at: Option<usize>,
    /// What the party has sent, if this is set.
    pub recording: Option<Vec<u8>>,
    /// Whether to act as an HTTP proxy, and the requests that came if so.
    pub connects: Option<Vec<String>>,
    sockets: Vec<TcpStream>,
    has_ended: bool,
}

impl Link {
    pub fn is_stalled(&self) -> bool {
        self.stall_at.is_some_and(|limit| self.sent >= limit)
    }

    pub fn cut(&mut self) {
        self.sockets.drain(..).for_each(|socket| drop(socket.shutdown(Shutdown::Both)));
    }
}

type Shared = Arc<(Mutex<Link>, Condvar)>;

pub struct Relay {
    pub address: SocketAddr,
    shared: Shared,
}

impl Relay {
    pub fn new(target: Option<SocketAddr>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Self { address: listener.local_addr().unwrap(), shared: Shared::default() };
        relay.change(|link| link.target = target);
        let shared = relay.shared.clone();
        std::thread::spawn(move || {
            for near in listener.incoming().flatten().take_while(|_| !lock(&shared).has_ended) {
                let shared = shared.clone();
                std::thread::spawn(move || join(near, &shared));
            }
        });
        relay
    }

    pub fn change<T>(&self, change: impl FnOnce(&mut Link) -> T) -> T {
        let made = change(&mut lock(&self.shared));
        self.shared.1.notify_all();
        made
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.change(|link| {
            (link.has_ended, link.stall_at) = (true, None);
            link.cut();
        });
        // Wakes the thread that accepts.
        let _ = TcpStream::connect(self.address);
    }
}

fn lock(shared: &Shared) -> MutexGuard<'_, Link> {
    shared.0.lock().unwrap()
}

fn join(mut near: TcpStream, shared: &Shared) -> std::io::Result<()> {
    if lock(shared).connects.is_some() {
        let (mut request, mut byte) = (Vec::new(), [0]);
        while !request.ends_with(b"\r\n\r\n") {
            near.read_exact(&mut byte)?;
            request.extend(byte);
        }
        lock(shared).connects.get_or_insert_default().push(String::from_utf8_lossy(&request).into());
        near.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
    }
    let mut link = lock(shared);
    let Some(target) = link.target else { return Ok(()) };
    let far = TcpStream::connect(target)?;
    for socket in [&near, &far] {
        socket.set_nodelay(true)?;
        link.sockets.push(socket.try_clone()?);
    }
    drop(link);
    std::thread::scope(|scope| {
        scope.spawn(|| pump(&far, &near, shared, false));
        pump(&near, &far, shared, true);
    });
    Ok(())
}

fn pump(mut source: &TcpStream, mut sink: &TcpStream, shared: &Shared, is_from_party: bool) {
    let mut buffer = vec![0; 1 << 16];
    while let Ok(count @ 1..) = source.read(&mut buffer) {
        let mut link = lock(shared);
        if is_from_party {
            link.sent += count;
            link.recording.iter_mut().for_each(|recording| recording.extend(&buffer[..count]));
        }
        drop(shared.1.wait_while(link, |link| link.is_stalled()));
        if sink.write_all(&buffer[..count]).is_err() {
            break;
        }
    }
    let _ = sink.shutdown(Shutdown::Both);
}
