//! An audio callback that receives clips and releases them, with no lock and no allocator call.
//!
//! Clips arrive by a bounded channel. Dropping a finished one could free it there and then, so the
//! mixer hands it to a `RealtimeHandle`, and the game's next barrier frees it.

use std::sync::mpsc::{self, Receiver, SyncSender, TryRecvError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use ebbpool::{PoolManager, RealtimeHandle, Ref};

const VOICES: usize = 4;
const BLOCK: usize = 64;

struct Clip {
    name: String,
    samples: Vec<f32>,
}

impl Drop for Clip {
    fn drop(&mut self) {
        println!("{} is freed on {:?}", self.name, thread::current().name().unwrap_or_default());
    }
}

struct Mixer {
    /// A bounded channel's `try_recv` neither waits nor allocates, provided that the sender uses `try_send`.
    incoming: Receiver<Ref<Clip>>,
    /// Each clip that is playing, and how far it has got.
    voices: [Option<(Ref<Clip>, usize)>; VOICES],
    finished: RealtimeHandle,
}

impl Mixer {
    /// The audio callback. Returns `false` once the game has dropped its sender and no clip is left.
    fn mix(&mut self, output: &mut [f32; BLOCK]) -> bool {
        let mut is_needed = false;
        output.fill(0.0);
        for voice in &mut self.voices {
            let (clip, played): (Ref<Clip>, usize) = match voice.take() {
                Some(playing) => playing,
                None => match self.incoming.try_recv() {
                    Ok(clip) => (clip, 0),
                    Err(error) => {
                        is_needed |= error == TryRecvError::Empty;
                        continue;
                    }
                },
            };
            is_needed = true;
            output.iter_mut().zip(&clip.samples[played..]).for_each(|(sum, sample)| *sum += sample);
            let played: usize = clip.samples.len().min(played + BLOCK);
            // If the `RealtimeHandle` is full, a finished clip stays in its voice, silently, until a barrier makes
            // room.
            let kept: Option<Ref<Clip>> = if played < clip.samples.len() {
                Some(clip)
            } else {
                self.finished.try_retire(clip).err()
            };
            *voice = kept.map(|clip| (clip, played));
        }
        is_needed
    }
}

fn main() -> std::io::Result<()> {
    let manager = PoolManager::new();
    let (play, incoming): (SyncSender<Ref<Clip>>, _) = mpsc::sync_channel(8);
    let mut mixer =
        Mixer { incoming, voices: Default::default(), finished: manager.realtime(VOICES) };
    let audio: JoinHandle<Mixer> =
        thread::Builder::new().name("audio".into()).spawn(move || {
            while mixer.mix(&mut [0.0; BLOCK]) {
                thread::sleep(Duration::from_millis(1));
            }
            mixer
        })?;

    for number in 1..=6 {
        let samples: Vec<f32> = (0..number * 100).map(|n| (n as f32 / 8.0).sin()).collect();
        play.try_send(Ref::new(Clip { name: format!("clip {number}"), samples }))
            .expect("there is room");
    }
    drop(play);
    while !audio.is_finished() {
        thread::sleep(Duration::from_millis(4));
        manager.end_frame();
    }
    manager.end_frame();
    assert_eq!(manager.totals().released, 6);
    Ok(())
}
