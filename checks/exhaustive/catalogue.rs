//! The set of models as a whole.

use diarchy::models::{self, About, Lane, Properties, Property, Scope};
use diarchy::protocol::NodeId;

fn abouts() -> Vec<About> {
    models::all().iter().map(|model| model.about().clone()).collect()
}

fn of_the_core() -> impl Iterator<Item = About> {
    abouts().into_iter().filter(|about| models::scope(&about.name).is_some())
}

#[test]
fn every_quick_model_of_the_core_has_a_test() {
    let tested = [crate::small::NAMES, crate::large::NAMES].concat();
    for about in of_the_core().filter(|about| about.quick) {
        assert!(tested.contains(&&*about.name.replace('-', "_")), "{}", about.name);
    }
}

#[test]
fn the_quick_set_covers_every_property_and_witness() {
    let quick = abouts().into_iter().filter(|about| about.quick);
    let covered: Properties = quick.flat_map(|about| about.properties.iter()).collect();
    let missing: Vec<_> = Property::ALL.iter().filter(|&&it| !covered.contains(it)).collect();
    assert_eq!(missing, [&Property::SomeCandidate, &Property::NeverStuck], "only naive ones");
}

#[test]
fn some_flaw_outside_the_core_breaks_each_of_its_properties() {
    let broken: Properties = of_the_core().flat_map(|about| about.breaks.iter()).collect();
    assert_eq!(broken, Properties::SAFETY.with(Property::Recovers).with(Property::FreshReads));
}

#[test]
fn some_flawed_model_breaks_each_property() {
    let broken: Properties = abouts().iter().flat_map(|about| about.breaks.iter()).collect();
    assert_eq!(broken, Property::ALL.iter().copied().collect::<Properties>().invariants());
}

#[test]
fn the_manual_names_every_model_and_property() {
    let manual = include_str!("../../docs/checking.md");
    let properties = Property::ALL.iter().map(|property| property.name().to_owned());
    for name in abouts().into_iter().map(|about| about.name).chain(properties) {
        assert!(manual.contains(&format!("`{name}`")), "{name}");
    }
}

#[test]
fn bounds_read_back_as_they_are_shown() {
    for scope in abouts().iter().filter_map(|about| models::scope(&about.name)) {
        let mut bounds = models::Bounds::default();
        scope.bounds.to_string().split(' ').for_each(|bound| bounds.set(bound).unwrap());
        assert_eq!(bounds, scope.bounds);
    }
}

#[test]
fn a_bad_scope_is_refused_with_its_cause() {
    let scope = |names: &[&str]| {
        Scope::new("own", "", names.iter().map(|name| Lane::new(name, "a")).collect())
    };
    let cause = |scope: Scope| scope.model().err().unwrap().to_string();
    assert!(cause(scope(&[])).contains("has 0"));
    assert!(cause(scope(&["a", "b", "c", "d", "e", "f", "g", "h"])).contains("1 to 7 nodes"));
    assert!(cause(scope(&["a", "a"])).contains("used twice"));
    assert!(cause(scope(&["a/b"])).contains("letters and digits"));
    assert!(cause(Scope { dead: vec![NodeId::new(1)], ..scope(&["a"]) }).contains("number 1"));
    let unjudged = Scope { expects: Property::NeverStuck.into(), ..scope(&["a"]) };
    assert!(cause(unjudged).contains("cannot judge never-stuck"));
}
