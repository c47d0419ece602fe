//! A tokio server with a manager for each world, and some clients that call it over loopback.
//!
//! Async code keeps three rules. It calls `advance`, which never waits. It lets go of a `Frame` before it
//! awaits anything slow. And each request has a `SharedPool`, for what it keeps across an `.await`.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use ebbpool::{Borrowed, Frame, PoolManager, Ref, SharedPool, Slot};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{self, Interval};

struct Snapshot {
    tick: u64,
    positions: Vec<f32>,
}

struct World {
    name: &'static str,
    /// Each world has its own manager, so that a slow reader of one world does not delay freeing another world's
    /// memory.
    manager: PoolManager,
    snapshot: Slot<Snapshot>,
}

impl World {
    fn new(name: &'static str, units: usize) -> Arc<Self> {
        let manager = PoolManager::builder().drain_budget(Duration::from_micros(200)).build();
        let first = Ref::new(Snapshot { tick: 0, positions: vec![0.0; units] });
        Arc::new(Self { name, snapshot: Slot::new(&manager, first), manager })
    }

    fn step(&self, frame: &Frame) {
        let before: Borrowed<'_, Snapshot> = self.snapshot.load(frame);
        let orders: Vec<Borrowed<'_, f32>> =
            (0..before.positions.len()).map(|unit| frame.create(unit as f32 * 0.01)).collect();
        let positions: Vec<f32> =
            before.positions.iter().zip(orders).map(|(x, order)| x + *order).collect();
        self.snapshot.store(Ref::new(Snapshot { tick: before.tick + 1, positions }));
    }

    async fn run(self: Arc<Self>, period: Duration) {
        let mut ticks: Interval = time::interval(period);
        loop {
            ticks.tick().await;
            self.step(&self.manager.enter());
            self.manager.advance();
        }
    }

    /// The text is in the request's pool, so no frame is held while a slow client reads it.
    fn status<'a>(&self, pool: &'a SharedPool) -> &'a str {
        let frame: Frame = self.manager.enter();
        let now: Borrowed<'_, Snapshot> = self.snapshot.load(&frame);
        let leader = now.positions.iter().copied().fold(0.0, f32::max);
        let (name, tick): (&str, u64) = (self.name, now.tick);
        pool.alloc_fmt(format_args!("{name}: tick {tick}, leader at {leader:.1}\n"))
    }
}

/// A request is one byte that gives a length, and then that many bytes, each the index of a world. The reply has a line
/// for each.
async fn answer(mut client: TcpStream, worlds: [Arc<World>; 2]) -> io::Result<()> {
    let pool = SharedPool::new();
    let count: usize = client.read_u8().await?.into();
    let indexes: &mut [u8] = pool.alloc_slice(std::iter::repeat_n(0, count));
    client.read_exact(indexes).await?;

    let status = |&index: &u8| -> &str {
        worlds.get(usize::from(index)).map_or("no such world\n", |world| world.status(&pool))
    };
    let lines: &[&str] = pool.alloc_slice(indexes.iter().map(status));
    for line in lines {
        client.write_all(line.as_bytes()).await?;
    }
    Ok(())
}

async fn serve(listener: TcpListener, worlds: [Arc<World>; 2]) -> io::Result<()> {
    loop {
        tokio::spawn(answer(listener.accept().await?.0, worlds.clone()));
    }
}

async fn ask(server: SocketAddr, worlds: &[u8]) -> io::Result<String> {
    let (mut stream, mut reply): (TcpStream, String) =
        (TcpStream::connect(server).await?, String::new());
    stream.write_u8(worlds.len() as u8).await?;
    stream.write_all(worlds).await?;
    stream.read_to_string(&mut reply).await?;
    Ok(reply)
}

#[tokio::main]
async fn main() -> io::Result<()> {
    let worlds: [Arc<World>; 2] = [World::new("reef", 1000), World::new("marsh", 200)];
    for (world, period) in worlds.iter().zip([10, 25]) {
        tokio::spawn(world.clone().run(Duration::from_millis(period)));
    }
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let server: SocketAddr = listener.local_addr()?;
    tokio::spawn(serve(listener, worlds.clone()));

    for request in [&[0][..], &[1], &[0, 1]] {
        time::sleep(Duration::from_millis(100)).await;
        print!("{}", ask(server, request).await?);
    }
    for world in worlds {
        println!("{} released {} objects", world.name, world.manager.totals().released);
    }
    Ok(())
}
