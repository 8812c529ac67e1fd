//! Runs core work on a thread pool while the calling thread watches for Ctrl-C.

use std::cell::RefCell;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use newcomb_core::context::PIECE;
use newcomb_core::{Context, Error, Result};
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

pyo3::import_exception!(newcomb.base.errors, FileError);
pyo3::import_exception!(newcomb.base.errors, InternalError);
pyo3::import_exception!(newcomb.base.errors, LimitError);
pyo3::import_exception!(newcomb.base.errors, NoVerdictError);
pyo3::import_exception!(newcomb.base.errors, OptionError);

const POLL: Duration = Duration::from_millis(50);

/// The number of threads, 0 for all, and a callable that is told of progress.
type Options = (usize, Option<Py<PyAny>>);

thread_local! {
    static OPTIONS: RefCell<Options> = const { RefCell::new((0, None)) };
}

/// Set the options of this thread's later jobs, and return the previous ones.
#[pyfunction]
#[pyo3(signature = (threads, progress))]
pub(crate) fn configure(threads: usize, progress: Option<Py<PyAny>>) -> Options {
    OPTIONS.replace((threads, progress))
}

/// How many threads this thread's jobs run on.
#[pyfunction]
pub(crate) fn thread_count(py: Python<'_>) -> PyResult<usize> {
    Ok(pool(py, OPTIONS.with_borrow(|options| options.0))?.current_num_threads())
}

/// Hand the memory that the core has freed back to the system.
#[pyfunction]
pub(crate) fn release_memory() {
    mimalloc::collect(true);
}

pub(crate) fn raise(error: Error) -> PyErr {
    match error {
        Error::NotALaw => OptionError::new_err(error.to_string()),
        Error::NothingToTest => NoVerdictError::new_err(error.to_string()),
        Error::TooLarge(limit) => LimitError::new_err(limit),
        Error::Outside(cause) if cause.is::<PyErr>() => *cause.downcast().expect("it is a PyErr"),
        _ => InternalError::new_err(format!(
            "the Rust core refused a call ({error}); please report this"
        )),
    }
}

/// A forked child inherits the pools but not their threads, so each process makes its own.
/// The lock is only taken with the GIL held, as is a fork, so no child inherits it locked.
fn pool(_: Python<'_>, threads: usize) -> PyResult<Arc<ThreadPool>> {
    static POOLS: Mutex<Vec<(u32, usize, Arc<ThreadPool>)>> = Mutex::new(Vec::new());
    let process = std::process::id();
    let mut pools = POOLS.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
    if let Some((.., pool)) = pools.iter().find(|entry| (entry.0, entry.1) == (process, threads)) {
        return Ok(pool.clone());
    }
    let pool = ThreadPoolBuilder::new().num_threads(threads).build();
    let pool = Arc::new(
        pool.map_err(|error| OptionError::new_err(format!("cannot start threads: {error}")))?,
    );
    pools.push((process, threads, pool.clone()));
    Ok(pool)
}

fn guarded<T>(work: impl FnOnce() -> Result<T>) -> PyResult<T> {
    let outcome = catch_unwind(AssertUnwindSafe(work));
    outcome
        .map_err(|_| InternalError::new_err("the Rust core failed; please report this"))?
        .map_err(raise)
}

/// Run `work` on the pool. An exception from a signal handler or the progress callable cancels it.
pub(crate) fn run<T: Send>(
    py: Python<'_>,
    work: impl FnOnce(&Context) -> Result<T> + Send,
) -> PyResult<T> {
    run_in(py, &Context::default(), work)
}

/// The same in a context that something else, such as a file's reader, watches too.
pub(crate) fn run_in<T: Send>(
    py: Python<'_>,
    context: &Context,
    work: impl FnOnce(&Context) -> Result<T> + Send,
) -> PyResult<T> {
    if rayon::current_thread_index().is_some() {
        // A user's statistic has called back in from the pool, which may have no thread to spare.
        return py.detach(|| guarded(|| work(context)));
    }
    let (threads, progress) = OPTIONS
        .with_borrow(|(threads, progress)| (*threads, progress.as_ref().map(|p| p.clone_ref(py))));
    let pool = pool(py, threads)?;
    let poll = |py: Python<'_>| {
        py.check_signals()?;
        progress.as_ref().map_or(Ok(()), |progress| progress.call1(py, (context.done(),)).map(drop))
    };
    py.detach(|| {
        let (sender, receiver) = mpsc::channel();
        pool.in_place_scope(|scope| {
            // The receiver outlives the scope, so sending cannot fail.
            scope.spawn(move |_| drop(sender.send(guarded(|| work(context)))));
            loop {
                if let Ok(outcome) = receiver.recv_timeout(POLL) {
                    return outcome;
                }
                Python::attach(poll).inspect_err(|_| context.cancel())?;
            }
        })
    })
}

/// A stream that fails once its job is cancelled, which stops a library in the middle of a file.
#[derive(Clone)]
pub(crate) struct Watched<S>(pub(crate) S, pub(crate) Arc<Context>);

impl<S> Watched<S> {
    fn stream(&mut self) -> io::Result<&mut S> {
        self.1.check().map(|()| &mut self.0).map_err(|_| io::Error::other("cancelled"))
    }
}

impl<S: Read> Read for Watched<S> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.stream()?.read(bytes)
    }
}

impl<S: Write> Write for Watched<S> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stream()?.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl<S: Seek> Seek for Watched<S> {
    fn seek(&mut self, place: SeekFrom) -> io::Result<u64> {
        self.0.seek(place)
    }
}

/// Run a pass over a column of `length` items. A short one costs less than waking the pool.
pub(crate) fn pass<T: Send>(
    py: Python<'_>,
    length: usize,
    work: impl FnOnce() -> T + Send,
) -> PyResult<T> {
    if length <= PIECE { guarded(|| Ok(work())) } else { run(py, |_| Ok(work())) }
}
