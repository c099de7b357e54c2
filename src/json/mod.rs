//! How JSON carries users' bytes, for the commands and for HTTP.

use serde::Serialize;

use crate::service::{Output, Position};

/// As text if they are UTF-8, and otherwise for a field named `hex`.
pub fn text_or_hex(bytes: &[u8]) -> (Option<&str>, Option<String>) {
    let text = str::from_utf8(bytes).ok();
    (text, text.is_none().then(|| hex::encode(bytes)))
}

#[derive(Serialize)]
pub struct OutputRecord<'a> {
    #[serde(serialize_with = "as_text")]
    position: Position,
    #[serde(skip_serializing_if = "str::is_empty")]
    topic: &'a str,
    output: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hex: Option<String>,
}

impl<'a> From<&'a Output> for OutputRecord<'a> {
    fn from(Output { position, bytes, topic }: &'a Output) -> Self {
        let (output, hex) = text_or_hex(bytes);
        Self { position: *position, topic, output, hex }
    }
}

fn as_text<S: serde::Serializer>(position: &Position, to: S) -> Result<S::Ok, S::Error> {
    to.collect_str(position)
}
