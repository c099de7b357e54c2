//! The models that ship, by name.

use std::sync::Arc;

use itertools::Itertools;

use super::{About, Model, Scope, naive, presets};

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
    let why = "it has a fixed size; leave the bound out".into();
    let fixed = ModelError::Bound { model: name.into(), bound: first.clone(), why };
    let mut scope = scope(name).ok_or(fixed)?;
    scope.change_bounds(bounds)?;
    Ok(scope.listed(false, bounds.into()))
}

impl Scope {
    pub(super) fn change_bounds(&mut self, bounds: &[String]) -> Result<(), ModelError> {
        bounds.iter().try_for_each(|bound| {
            let refuse =
                |why| ModelError::Bound { model: self.name.clone(), bound: bound.clone(), why };
            self.bounds.set(bound).map_err(refuse)
        })
    }
}

/// The models that take longest in their sets, longest first.
const LONGEST: [&str; 8] = [
    "three-terms",
    "five-nodes",
    "lease-both-lapse",
    "five-election",
    "layout-election",
    "cold-start",
    "waiver",
    "batches",
];

/// Where models run side by side, they end soonest if started in this order.
pub fn start_order(about: &About) -> impl Ord + use<> {
    (LONGEST.iter().position(|&name| name == about.name).unwrap_or(LONGEST.len()), about.quick)
}
