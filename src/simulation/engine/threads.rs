//! A machine's threads. A job does its work all at once, when its time is up.

use std::collections::VecDeque;
use std::time::Duration;

use super::machine::Arrival;
use super::world::{Event, World};
use crate::server::{AppJob, Done, Error, Job, StateDone};
use crate::simulation::{Failure, Reach};

/// The jobs of one thread. The first is under way.
#[derive(Default)]
pub struct Thread {
    pub jobs: VecDeque<Job>,
    finished: u32,
    /// The first has been done, and only gives its outcome.
    is_withheld: bool,
}

#[derive(Clone, Copy)]
pub struct JobId {
    pub machine: usize,
    life: u32,
    thread: usize,
    number: u32,
}

impl World<'_> {
    pub fn queue_job(&mut self, at: usize, job: Job) {
        let thread = job.thread();
        let machine = &mut self.machines[at];
        let Some(process) = &mut machine.process else { return };
        let Thread { jobs, finished, .. } = &mut process.threads[thread];
        jobs.push_back(job);
        if jobs.len() == 1 {
            let job = JobId { machine: at, life: machine.life, thread, number: *finished };
            self.begin_job(job);
        }
    }

    fn begin_job(&mut self, job: JobId) {
        let (now, machine) = (self.now(), &mut self.machines[job.machine]);
        let (plan, ills) = (self.clusters[machine.cluster].plan, &machine.ills);
        let (usual, pace) = (plan.disk_time, plan.pace.unwrap_or_default());
        let work = machine.process.as_ref().and_then(|it| it.threads[job.thread].jobs.front());
        let slowness = match work {
            Some(Job::App(AppJob::Apply(_) | AppJob::Query(_))) => pace.batch,
            Some(Job::App(_)) => pace.snapshot,
            _ if now < ills.slow_until => ills.slowness,
            _ => Duration::ZERO,
        };
        let done = now + machine.dice.up_to(usual + slowness);
        if matches!(work, Some(Job::App(AppJob::Snapshot))) && done > now + plan.timeout() {
            self.oracle(self.machines[job.machine].cluster).note(Reach::SlowSnapshot);
        }
        self.agenda.at(done.min(now.max(self.plan.calm) + usual), Event::JobDone(job));
    }

    pub fn finish_job(&mut self, job: JobId) -> Result<(), Failure> {
        let (now, machine) = (self.now(), &self.machines[job.machine]);
        let free = machine.ills.hung_until.max(machine.ills.frozen_until);
        let Some(thread) = self.thread_of(job) else { return Ok(()) };
        if now < free {
            self.agenda.at(free, Event::JobDone(job));
            return Ok(());
        }
        let was_withheld = std::mem::take(&mut thread.is_withheld);
        let work = thread.jobs.pop_front().expect("a job was under way");
        let done = self.perform(job.machine, work);
        let waits = !was_withheld && done.as_ref().is_ok_and(|it| self.withhold_outcome(job, it));
        let thread = self.thread_of(job).expect("it lives");
        if let (true, Ok(_)) = (waits, &done) {
            thread.jobs.push_front(Job::Background(Box::new(move || done)));
            thread.is_withheld = true;
            return Ok(());
        }
        thread.finished += 1;
        // A worker takes no job after an error.
        if done.is_ok() && !thread.jobs.is_empty() {
            self.begin_job(JobId { number: job.number + 1, ..job });
        }
        self.arrive(job.machine, Arrival::Done(done))
    }

    fn perform(&mut self, at: usize, work: Job) -> Result<Done, Error> {
        let (is_calm, machine) = (self.now() >= self.plan.calm, &mut self.machines[at]);
        let (cluster, process) = (machine.cluster, machine.process.as_mut().expect("it lives"));
        let pace =
            self.clusters[cluster].plan.pace.filter(|_| !is_calm && matches!(work, Job::App(_)));
        process.crash.set(pace.is_some_and(|pace| machine.dice.percent(pace.crashes)));
        let done = process.perform(work, pace.map_or(u64::MAX, |_| 1 + machine.dice.below(8)));
        let reach = match &done {
            Ok(Done::Queried { is_lost: true, .. }) => Reach::QueryCrash,
            Ok(Done::ChunkStored) => Reach::Chunk,
            Ok(Done::State(StateDone::Applied(it))) if it.failure.is_some() => Reach::AppCrash,
            Ok(Done::State(StateDone::Loaded { .. })) => Reach::AppLoad,
            _ => return done,
        };
        self.oracle(cluster).note(reach);
        done
    }

    /// None if the job has finished, or its process has ended.
    fn thread_of(&mut self, job: JobId) -> Option<&mut Thread> {
        let machine = &mut self.machines[job.machine];
        let process = machine.process.as_mut().filter(|_| machine.life == job.life)?;
        Some(&mut process.threads[job.thread]).filter(|thread| thread.finished == job.number)
    }
}
