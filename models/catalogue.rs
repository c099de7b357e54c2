//! The models that ship, by name.

use std::sync::Arc;

use itertools::Itertools;

use super::{Model, naive};

#[derive(Debug, thiserror::Error)]
pub enum ModelError {
    #[error("there is no model {name:?}; the models are {known}")]
    Unknown { name: String, known: String },
    #[error("{model} cannot take the bound {bound:?}: {why}")]
    Bound { model: String, bound: String, why: String },
}

/// Every model. Making one costs nothing until it is walked or checked.
pub fn all() -> Vec<Arc<dyn Model>> {
    naive::all()
}

/// The model of this name, with `bounds` (each `KEY=VALUE`) in place of its own.
///
/// # Errors
/// If there is no such model, or it has no such bound.
pub fn find(name: &str, bounds: &[String]) -> Result<Arc<dyn Model>, ModelError> {
    let Some(model) = all().into_iter().find(|it| it.about().name == name) else {
        return Err(ModelError::Unknown {
            name: name.into(),
            known: all().iter().map(|it| &it.about().name).join(", "),
        });
    };
    match bounds.first() {
        None => Ok(model),
        Some(bound) => Err(ModelError::Bound {
            model: name.into(),
            bound: bound.clone(),
            why: "it has a fixed size; leave the bound out".into(),
        }),
    }
}
