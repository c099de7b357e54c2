//! Shows a trace in the browser.
