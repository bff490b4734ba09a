//! Shares the rows of a parallel kernel among threads.
//!
//! The calling thread keeps the GIL and runs no Python code until the others have ended, so nothing
//! can change what they read. They last for one slice of the loop, and thus never meet a signal's
//! handler, a fork or the interpreter's exit.

use super::Function;
use super::run::{Kept, Run};
use crate::world::{Feed, Portion};
use bytemuck::Zeroable;
use std::ffi::c_void;
use std::num::NonZero;
use std::sync::{LazyLock, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

/// Long enough to hide the starting of threads, and as long as other Python threads should wait.
const SLICE: Duration = Duration::from_millis(20);
/// About how long a batch should take, and so how long one thread may wait for another at the end.
const BATCH: Duration = Duration::from_micros(50);
const GROWTH: usize = 8;
const MOST_ROWS: usize = 8192;

static CORES: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get));

pub fn functions() -> Vec<Function> {
    functions![run_slice, next_portion, note_raised]
}

/// What Numba's calling convention gives for an exception.
#[derive(Clone, Copy)]
#[repr(C)]
struct Raised {
    code: i64,
    details: usize,
}

/// The first row of some batches that raised.
struct FailedRow {
    /// The number of its batch, in the order of the rows.
    batch: usize,
    raised: Raised,
    kept: Option<Kept>,
}

/// What the threads of one run share.
pub struct Team<'f, 'r, 'a, 'py> {
    waiting: Mutex<Waiting<'f>>,
    threads: usize,
    /// The calling thread's run, if the kernel sees the world.
    run: Option<&'r mut Run<'a, 'py>>,
    first_failed: Option<FailedRow>,
}

struct Waiting<'f> {
    feed: Feed<'f>,
    batches_taken: usize,
}

impl<'f, 'r, 'a, 'py> Team<'f, 'r, 'a, 'py> {
    /// With no number of `threads`, there is one for each core that the process may use.
    pub fn new(feed: Feed<'f>, threads: Option<usize>, run: Option<&'r mut Run<'a, 'py>>) -> Self {
        Self {
            waiting: Mutex::new(Waiting { feed, batches_taken: 0 }),
            threads: threads.unwrap_or_else(|| *CORES),
            run,
            first_failed: None,
        }
    }
}

/// One thread's part in a slice. Compiled code reads up to and including `run`.
#[repr(C)]
struct Worker<'w, 'f, 'a, 'py> {
    portion: Portion,
    run: Option<&'w mut Run<'a, 'py>>,
    waiting: &'w Mutex<Waiting<'f>>,
    deadline: Instant,
    /// The size of the current batch, its number, and when it began.
    rows: usize,
    batch: usize,
    began: Option<Instant>,
    failed: Option<FailedRow>,
}

/// The compiled loop over a worker's batches, and `run`'s arguments as it takes them.
#[derive(Clone, Copy)]
struct Job<'w, 'f> {
    compiled: extern "C" fn(*mut c_void, *const c_void),
    arguments: *const c_void,
    waiting: &'w Mutex<Waiting<'f>>,
    deadline: Instant,
}

impl Job<'_, '_> {
    fn work(self, run: Option<&mut Run<'_, '_>>) -> Option<FailedRow> {
        let mut worker = Worker {
            portion: Portion::zeroed(),
            run,
            waiting: self.waiting,
            deadline: self.deadline,
            rows: 1,
            batch: 0,
            began: None,
            failed: None,
        };
        (self.compiled)((&raw mut worker).cast(), self.arguments);
        worker.failed
    }

    /// The number of rows that no thread has taken, or `most` if there are more.
    fn count_waiting(&self, most: usize) -> usize {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner).feed.count_waiting(most)
    }
}

/// What another thread is given.
struct Share<'w, 'f, 'a, 'py>(Job<'w, 'f>, Option<Run<'a, 'py>>);

// SAFETY: the threads write to different rows, and the feed is behind its mutex. Each has a run of
// its own, through which compiled code only reads, and touches no Python object. What it reads
// cannot change, because the calling thread keeps the GIL until the thread has ended.
unsafe impl Send for Share<'_, '_, '_, '_> {}

impl Share<'_, '_, '_, '_> {
    fn work(mut self) -> Option<FailedRow> {
        self.0.work(self.1.as_mut())
    }
}

/// Runs rows for a while. Gives 1 if some are left, and otherwise 0, or -1 if a row has raised.
///
/// Code that may ask for the GIL would wait for ever on another thread, so it stays on this one.
#[expect(clippy::disallowed_methods, reason = "see `Share`")]
extern "C" fn run_slice(
    team: &mut Team<'_, '_, '_, '_>,
    compiled: extern "C" fn(*mut c_void, *const c_void),
    arguments: *const c_void,
    may_need_gil: usize,
    raised: &mut Raised,
) -> i64 {
    let job = Job { compiled, arguments, waiting: &team.waiting, deadline: Instant::now() + SLICE };
    let threads = if may_need_gil != 0 { 1 } else { job.count_waiting(team.threads) };
    thread::scope(|scope| {
        // A short run is over before all could start. Any that the system refuses are done without.
        let others: Vec<_> = (1..threads)
            .take_while(|_| job.count_waiting(1) > 0 && Instant::now() < job.deadline)
            .map_while(|_| {
                let share = Share(job, team.run.as_deref().map(Run::reader));
                thread::Builder::new().spawn_scoped(scope, move || share.work()).ok()
            })
            .collect();
        let own = job.work(team.run.as_deref_mut());
        let of_others = others.into_iter().filter_map(|other| other.join().ok().flatten());
        let failed = of_others.chain(own).chain(team.first_failed.take());
        team.first_failed = failed.min_by_key(|failed| failed.batch);
    });
    if job.count_waiting(1) > 0 {
        return 1;
    }
    let Some(failed) = team.first_failed.take() else { return 0 };
    if let (Some(run), Some(kept)) = (&mut team.run, failed.kept) {
        run.put_back(kept);
    }
    *raised = failed.raised;
    -1
}

/// Sets out a worker's next batch, and gives its number of stretches. 0 ends its part in the slice.
extern "C" fn next_portion(worker: &mut Worker<'_, '_, '_, '_>) -> i64 {
    let now = Instant::now();
    if let Some(began) = worker.began.replace(now) {
        if now >= worker.deadline {
            return 0;
        }
        let scale = BATCH.as_secs_f64() / (now - began).as_secs_f64();
        let most = MOST_ROWS.min(worker.rows * GROWTH);
        worker.rows = ((worker.rows as f64 * scale) as usize).clamp(1, most);
    }
    let mut waiting = worker.waiting.lock().unwrap_or_else(PoisonError::into_inner);
    waiting.batches_taken += 1;
    worker.batch = waiting.batches_taken;
    waiting.feed.hand_out(worker.rows, &mut worker.portion) as i64
}

/// Keeps a row's exception, if it is the worker's first. Its later rows come later in the run.
extern "C" fn note_raised(worker: &mut Worker<'_, '_, '_, '_>, code: i64, details: usize) -> i64 {
    if worker.failed.is_none() {
        let kept = worker.run.as_deref_mut().map(Run::take_kept);
        worker.failed =
            Some(FailedRow { batch: worker.batch, raised: Raised { code, details }, kept });
    }
    0
}
