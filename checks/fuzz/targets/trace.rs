//! Any file is read as a trace or refused, and one that is read can be played.
#![no_main]

use std::panic;

use diarchy::models::{self, Playback, TraceFile};

libfuzzer_sys::fuzz_target!(
    // Playback turns the core's panics into errors, which the fuzzer's own hook would prevent.
    init: drop(panic::take_hook()),
    |json: &[u8]| match TraceFile::from_json(json) {
        Ok(TraceFile::Path(trace)) => {
            let again = TraceFile::from_json(trace.to_json().as_bytes());
            assert_eq!(again.ok(), Some(TraceFile::Path(trace.clone())));
            if let Ok(model) = models::find(&trace.model, &trace.bounds)
                && let Ok(replay) = trace.replay(&*model)
            {
                assert_eq!(replay.steps.len(), trace.actions.len());
            }
        }
        Ok(TraceFile::Run(recording)) => {
            let mut playback = Playback::new(&recording);
            while let Ok(Some(_)) = playback.advance() {}
        }
        Err(error) => assert!(!error.to_string().is_empty()),
    }
);
