//! The default application.

use bytes::Bytes;

use crate::service::{Application, Failure, Image, Outputs};

/// Outputs each message as it is, and replies `ok`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Log;

impl Application for Log {
    fn is_quick(&self) -> bool {
        true
    }

    fn apply(&mut self, message: &[u8], outputs: &mut Outputs) -> Result<Bytes, Failure> {
        outputs.push(message);
        Ok(Bytes::from_static(b"ok"))
    }

    fn snapshot(&mut self) -> Result<Image, Failure> {
        Ok(Vec::new().into())
    }

    fn restore(&mut self, _: &[u8]) -> Result<(), Failure> {
        Ok(())
    }
}
