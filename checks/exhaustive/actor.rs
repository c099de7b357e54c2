//! stateright's own `ActorModel`, with its own network, timers and crashes, reaches the same
//! combinations of node states as our model of the same scope.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use diarchy::models::{Bounds, Budget, Choosing, Lane, NodeActor, Property, Scope};
use diarchy::protocol::{Member, Node, NodeId, Roster, Term, Timer};
use stateright::actor::{ActorModel, Network};
use stateright::{Checker, Expectation, Model};

type Clusters = Mutex<HashSet<Vec<Arc<Node>>>>;

#[test]
fn two_nodes_from_a_cold_start_with_crashes() {
    let lanes = vec![Lane::new("a1", "a"), Lane::new("b1", "b")];
    let member = |(number, lane): (u8, &Lane)| Member {
        id: NodeId::new(number),
        name: lane.name.clone(),
        site: lane.site.clone(),
        address: lane.name.clone(),
        standby: false,
        incarnation: None,
    };
    let founding = Roster::founding((0..).zip(&lanes).map(member).collect(), 2, "a".into());
    let bounds = Bounds {
        crashes: Budget::Any,
        overlap: Budget::Any,
        resends: Budget::Any,
        endorse: Choosing::Retried,
        ..Bounds::default()
    };
    let scope = Scope { bounds, ..Scope::new("two", "", lanes) };
    let ours = scope.census().unwrap();
    assert!(ours.found.contains(Property::EntryCommits));

    let fires = |timer| matches!(timer, Timer::NoSequencer | Timer::Window | Timer::Retry);
    let actor = NodeActor { founding: Arc::new(founding), settings: scope.settings, fires };
    let stock = ActorModel::new(Clusters::default(), ())
        .actors([actor.clone(), actor])
        .init_network(Network::new_unordered_duplicating([]))
        .max_crashes(1)
        .within_boundary(|_, state| {
            state
                .actor_states
                .iter()
                .all(|it| it.node.term() <= Term(1) && it.node.round() <= Some(Term(1)))
        })
        .property(Expectation::Always, "each state is noted", |model, state| {
            let cluster = state.actor_states.iter().map(|it| Arc::new(it.node.clone()));
            model.cfg.lock().unwrap().insert(cluster.collect());
            true
        })
        .checker()
        .spawn_dfs()
        .join();
    let theirs = stock.model().cfg.lock().unwrap();
    println!("{} states for our {}", stock.unique_state_count(), ours.states);
    assert!(*theirs == ours.clusters, "{} against {}", theirs.len(), ours.clusters.len());
}
