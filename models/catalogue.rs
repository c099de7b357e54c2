//! The models that ship, by name.

use std::sync::Arc;

use itertools::Itertools;

use super::{Model, Scope, naive, presets};

#[derive(Debug, thiserror::Error)]
pub enum ModelError {
    #[error("there is no model {name:?}; the models are {known}")]
    Unknown { name: String, known: String },
    #[error("{model} cannot take the bound {bound:?}: {why}")]
    Bound { model: String, bound: String, why: String },
}

/// Every model: the quick ones, the deep ones, the flawed ones and the naive ones. Making one costs
/// nothing until it is walked or checked.
pub fn all() -> Vec<Arc<dyn Model>> {
    let listed = |(scope, quick): (Scope, bool)| scope.listed(quick, Vec::new());
    let models = presets::all().map(listed);
    #[cfg(feature = "node")]
    let models = models.chain(super::lease::all()).chain(super::hand_off::all());
    models.chain(naive::all()).collect()
}

/// The scope of the model of this name, to build another on. The naive models have none.
pub fn scope(name: &str) -> Option<Scope> {
    presets::all().map(|(scope, _)| scope).find(|scope| scope.name == name)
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
    let Some(first) = bounds.first() else {
        return Ok(model);
    };
    let refuse =
        |bound: &String, why| ModelError::Bound { model: name.into(), bound: bound.clone(), why };
    let fixed = || refuse(first, "it has a fixed size; leave the bound out".into());
    let mut scope = scope(name).ok_or_else(fixed)?;
    for bound in bounds {
        scope.bounds.set(bound).map_err(|why| refuse(bound, why))?;
    }
    Ok(scope.listed(false, bounds.into()))
}
