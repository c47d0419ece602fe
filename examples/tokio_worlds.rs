//! A tokio server with a manager for each world, and some clients that call it over loopback.
//!
//! Async code keeps three rules. It calls `advance`, which never waits. It names its pool, since
//! tasks share their thread's stack. And it lets go of a `Frame` before it awaits anything slow.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use ebbpool::{Borrowed, Frame, PoolManager, Ref, Slot};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{self, Interval};

struct Snapshot {
    tick: u64,
    positions: Vec<f32>,
}

struct World {
    name: &'static str,
    /// Its own, so that a slow reader of one world holds back no other's memory.
    manager: PoolManager,
    snapshot: Slot<Snapshot>,
}

impl World {
    fn new(name: &'static str, units: usize) -> Arc<Self> {
        let manager: PoolManager =
            PoolManager::builder().drain_budget(Duration::from_micros(200)).build();
        let first: Ref<Snapshot> = Ref::new(Snapshot { tick: 0, positions: vec![0.0; units] });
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

    /// The text is retained, so it outlives the frame while a slow client reads it.
    fn status(&self) -> Ref<str> {
        let frame: Frame = self.manager.enter();
        let now: Borrowed<'_, Snapshot> = self.snapshot.load(&frame);
        let leader: f32 = now.positions.iter().copied().fold(0.0, f32::max);
        let (name, tick): (&str, u64) = (self.name, now.tick);
        frame.create_fmt(format_args!("{name}: tick {tick}, leader at {leader:.1}")).retain()
    }
}

/// A request is one byte, the world's index. The reply is its status.
async fn answer(mut client: TcpStream, worlds: [Arc<World>; 2]) -> io::Result<()> {
    let index: usize = client.read_u8().await?.into();
    let reply: Ref<str> = worlds.get(index).map_or("no such world".into(), |world| world.status());
    client.write_all(reply.as_bytes()).await
}

async fn serve(listener: TcpListener, worlds: [Arc<World>; 2]) -> io::Result<()> {
    loop {
        tokio::spawn(answer(listener.accept().await?.0, worlds.clone()));
    }
}

async fn ask(server: SocketAddr, world: u8) -> io::Result<String> {
    let (mut stream, mut reply): (TcpStream, String) =
        (TcpStream::connect(server).await?, String::new());
    stream.write_u8(world).await?;
    stream.read_to_string(&mut reply).await?;
    Ok(reply)
}

#[tokio::main]
async fn main() -> io::Result<()> {
    let worlds: [Arc<World>; 2] = [World::new("reef", 1000), World::new("marsh", 200)];
    for (world, period) in worlds.iter().zip([10, 25]) {
        tokio::spawn(world.clone().run(Duration::from_millis(period)));
    }
    let listener: TcpListener = TcpListener::bind("127.0.0.1:0").await?;
    let server: SocketAddr = listener.local_addr()?;
    tokio::spawn(serve(listener, worlds.clone()));

    for world in [0, 1, 0, 1] {
        time::sleep(Duration::from_millis(100)).await;
        println!("{}", ask(server, world).await?);
    }
    for world in worlds {
        println!("{} released {} objects", world.name, world.manager.totals().released);
    }
    Ok(())
}
