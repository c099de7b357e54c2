//! A machine's disk threads. A job touches the disk all at once, when its time is up.

use std::collections::VecDeque;
use std::time::Duration;

use super::machine::Arrival;
use super::world::{Event, World};
use crate::server::{Done, Job};
use crate::simulation::{Failure, Reach};

/// The jobs of one thread. The first is under way.
#[derive(Default)]
pub struct Lane {
    pub jobs: VecDeque<Job>,
    finished: u32,
    /// The first has been done, and only gives its outcome.
    is_withheld: bool,
}

#[derive(Clone, Copy)]
pub struct JobId {
    pub machine: usize,
    life: u32,
    lane: usize,
    number: u32,
}

impl World<'_> {
    pub fn queue_job(&mut self, at: usize, job: Job) {
        let lane = match job {
            Job::Journal(_) => 0,
            Job::Archive(_) => 1,
            Job::Chore(_) => 2,
        };
        let machine = &mut self.machines[at];
        let Some(process) = &mut machine.process else { return };
        let Lane { jobs, finished, .. } = &mut process.lanes[lane];
        jobs.push_back(job);
        if jobs.len() == 1 {
            let job = JobId { machine: at, life: machine.life, lane, number: *finished };
            self.begin_job(job);
        }
    }

    fn begin_job(&mut self, job: JobId) {
        let (now, machine) = (self.now(), &mut self.machines[job.machine]);
        let (usual, ills) = (self.clusters[machine.cluster].plan.disk_time, &machine.ills);
        let slowness = if now < ills.slow_until { ills.slowness } else { Duration::ZERO };
        let done = now + machine.dice.up_to(usual + slowness);
        self.agenda.at(done.min(now.max(self.plan.calm) + usual), Event::JobDone(job));
    }

    pub fn finish_job(&mut self, job: JobId) -> Result<(), Failure> {
        let (now, machine) = (self.now(), &self.machines[job.machine]);
        let free = machine.ills.hung_until.max(machine.ills.frozen_until);
        let Some(lane) = self.lane_of(job) else { return Ok(()) };
        if now < free {
            self.agenda.at(free, Event::JobDone(job));
            return Ok(());
        }
        let was_withheld = std::mem::take(&mut lane.is_withheld);
        let work = lane.jobs.pop_front().expect("a job was under way");
        let done = self.machines[job.machine].process.as_mut().expect("it lives").perform(work);
        let waits = !was_withheld && done.as_ref().is_ok_and(|it| self.withhold_outcome(job, it));
        let lane = self.lane_of(job).expect("it lives");
        if let (true, Ok(_)) = (waits, &done) {
            lane.jobs.push_front(Job::Chore(Box::new(move || done)));
            lane.is_withheld = true;
            return Ok(());
        }
        lane.finished += 1;
        // A worker takes no job after an error.
        if done.is_ok() && !lane.jobs.is_empty() {
            self.begin_job(JobId { number: job.number + 1, ..job });
        }
        if let Ok(Done::ChunkStored) = done {
            self.oracle(self.machines[job.machine].cluster).note(Reach::Chunk);
        }
        self.arrive(job.machine, Arrival::Done(done))
    }

    /// None if the job has finished, or its process has ended.
    fn lane_of(&mut self, job: JobId) -> Option<&mut Lane> {
        let machine = &mut self.machines[job.machine];
        let process = machine.process.as_mut().filter(|_| machine.life == job.life)?;
        Some(&mut process.lanes[job.lane]).filter(|lane| lane.finished == job.number)
    }
}
