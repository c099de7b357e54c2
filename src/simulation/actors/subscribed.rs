//! Holds an actor back until the next stage has subscribed.

use std::sync::Arc;
use std::time::Duration;

use super::{Actor, Birth, Cast, Scene};
use crate::client::Conversation;
use crate::simulation::Failure;

/// Nothing is kept for a stage that has never run, so `retain` could drop its first outputs.
struct OnceSubscribed {
    actor: Box<dyn Actor>,
    /// When to look again.
    waits_until: Option<Duration>,
    pause: Duration,
}

pub fn once_subscribed(cast: Cast) -> Cast {
    let inner = cast.make.clone();
    let make = move |birth: Birth| -> Box<dyn Actor> {
        let (pause, waits_until) = (birth.timeout / 4, Some(Duration::ZERO));
        Box::new(OnceSubscribed { actor: inner(birth), waits_until, pause })
    };
    Cast { make: Arc::new(make), ..cast }
}

impl Actor for OnceSubscribed {
    fn conversation(&mut self) -> &mut dyn Conversation {
        self.actor.conversation()
    }

    fn turn(&mut self, scene: &mut Scene) -> Result<(), Failure> {
        let is_alone = !scene.oracle.has_downstream();
        self.waits_until = is_alone.then_some(scene.now + self.pause);
        if is_alone { Ok(()) } else { self.actor.turn(scene) }
    }

    fn deadline(&self) -> Option<Duration> {
        self.waits_until.or(self.actor.deadline())
    }

    fn is_content(&self, scene: &Scene) -> bool {
        self.actor.is_content(scene)
    }
}
