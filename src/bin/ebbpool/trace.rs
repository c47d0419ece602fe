//! Records the library's spans, and the frames, as Chrome trace JSON.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::sync::mpsc::{self, Receiver, Sender};

use tracing_chrome::{ChromeLayerBuilder, FlushGuard};
use tracing_subscriber::layer::SubscriberExt;

pub struct Trace {
    writing: FlushGuard,
    errors: Receiver<io::Error>,
}

/// tracing-chrome panics if a write fails, so this writer reports success and sends its first error
/// down a channel.
struct TraceFile {
    file: File,
    errors: Option<Sender<io::Error>>,
}

impl Write for TraceFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if let Err(error) = self.file.write_all(bytes)
            && let Some(errors) = self.errors.take()
        {
            _ = errors.send(error);
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Trace {
    pub fn start(path: &Path) -> io::Result<Self> {
        let (sender, errors): (Sender<io::Error>, Receiver<io::Error>) = mpsc::channel();
        let builder = ChromeLayerBuilder::new().include_args(true).include_locations(false);
        let file = TraceFile { file: File::create(path)?, errors: Some(sender) };
        let (layer, writing) = builder.writer(file).build();
        tracing::subscriber::set_global_default(tracing_subscriber::registry().with(layer))
            .map_err(io::Error::other)?;
        // The first thread to record anything gets the id 0, which Perfetto merges with another
        // thread. A throwaway thread takes that id.
        let first =
            std::thread::Builder::new().name("start".into()).spawn(|| tracing::info!("start"))?;
        _ = first.join();
        Ok(Self { writing, errors })
    }

    pub fn finish(self) -> io::Result<()> {
        drop(self.writing);
        self.errors.try_recv().map_or(Ok(()), Err)
    }
}
