//! Creating and draining a frame's objects, beside `Arc`.

use std::hint::black_box;
use std::sync::Arc;

use criterion::{Criterion, Throughput};
use ebbpool::{AutoreleasePool, Frame, PoolManager};

const OBJECTS: u64 = 10_000;

struct Payload([u64; 6]);

impl Drop for Payload {
    fn drop(&mut self) {
        black_box(self.0[0]);
    }
}

fn read(payload: &Payload) -> u64 {
    black_box(payload).0[5]
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    let mut group = criterion.benchmark_group("create and drain");
    group.throughput(Throughput::Elements(OBJECTS));
    group.bench_function("Frame", |bencher| {
        let manager = PoolManager::new();
        bencher.iter(|| {
            let frame: Frame = manager.enter();
            let sum: u64 = (0..OBJECTS).map(|n| read(&frame.create(Payload([n; 6])))).sum();
            frame.end();
            sum
        });
    });
    group.bench_function("AutoreleasePool", |bencher| {
        bencher.iter(|| {
            let pool = AutoreleasePool::new();
            (0..OBJECTS).map(|n| read(&pool.create(Payload([n; 6])))).sum::<u64>()
        });
    });
    group.bench_function("Arc", |bencher| {
        let mut frame: Vec<Arc<Payload>> = Vec::new();
        bencher.iter(|| {
            let mut sum: u64 = 0;
            frame.extend(
                (0..OBJECTS).map(|n| Arc::new(Payload([n; 6]))).inspect(|new| sum += read(new)),
            );
            frame.clear();
            sum
        });
    });
    group.finish();
    criterion.final_summary();
}
