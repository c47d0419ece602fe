//! A render thread, which owns a stand-in for a graphics context and sleeps until it has work.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, JoinHandle};

use ebbpool::assets::{Assets, HomeStage, Image};
use ebbpool::{ThreadBound, collect_thread_bound};

/// Like an OpenGL context, it is not `Send`.
#[derive(Default)]
struct Gpu {
    live_textures: Cell<usize>,
}

/// A texture's memory in the context. It must be freed on the render thread.
struct GpuTexture(Rc<Gpu>);

impl Drop for GpuTexture {
    fn drop(&mut self) {
        self.0.live_textures.update(|count| count - 1);
    }
}

pub struct Texture {
    pub width: u32,
    _memory: ThreadBound<GpuTexture>,
}

pub enum Command {
    /// Gives the thread its handle to the service, or takes it away.
    SetAssets(Option<Assets>),
    RunStages,
    /// Asks for a reply once the earlier commands are done.
    Sync(Sender<()>),
    Exit,
}

/// Starts the render thread. Returns its join handle, the sender for its commands, and the stage that uploads textures
/// on it. Joining the thread gives the number of textures that were left when it exited.
pub fn start() -> (JoinHandle<usize>, Sender<Command>, HomeStage<Image, Texture>) {
    let ((commands, inbox), (send_stage, stage)) = (mpsc::channel(), mpsc::channel());
    let wake: Sender<Command> = commands.clone();
    let thread: JoinHandle<usize> = thread::spawn(move || {
        let gpu: Rc<Gpu> = Rc::default();
        let stage = upload_stage(gpu.clone()).on_due(move || _ = wake.send(Command::RunStages));
        send_stage.send(stage).expect("the main thread waits for the stage");
        serve(&inbox);

        // The main thread's `flush` has destroyed the textures, and sent each `GpuTexture` back to this thread. Drop
        // those now.
        collect_thread_bound();
        gpu.live_textures.get()
    });
    (thread, commands, stage.recv().expect("the render thread has started"))
}

/// Makes the stage that turns an image into a texture. A `HomeStage` runs on the thread that made it, so call this on
/// the render thread.
fn upload_stage(gpu: Rc<Gpu>) -> HomeStage<Image, Texture> {
    HomeStage::with_context(move |image: Image, asset| {
        println!("  the render thread uploads {}", asset.path().display());
        gpu.live_textures.update(|count| count + 1);
        Ok(Texture { width: image.width(), _memory: ThreadBound::new(GpuTexture(gpu.clone())) })
    })
}

fn serve(inbox: &Receiver<Command>) {
    let mut assets: Option<Assets> = None;
    for command in inbox {
        match command {
            Command::SetAssets(new) => assets = new,
            Command::RunStages => _ = assets.as_ref().map(Assets::run_stages),
            Command::Sync(reply) => _ = reply.send(()),
            Command::Exit => return,
        }
    }
}
