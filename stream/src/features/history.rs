//! The recent payments of every key in one column, and their totals in each window.
//!
//! All keys share one queue in time order. Each window's edges are places in it that only move forward, so a payment
//! costs the same however full its windows are, and a key is forgotten when its last payment leaves the queue.

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::HashMap;

use super::{MICROSECONDS, Payment, Plan};

/// Amounts are summed as whole multiples of 10⁻¹⁰, so that a refund cancels its payments, and taking one out again leaves
/// no trace.
const UNITS: f64 = 1e10;

#[derive(Clone, Copy)]
struct Event {
    time: i64,
    amount: f64,
    slot: u32,
    is_fraud: Option<bool>,
}

#[derive(Clone, Copy, Default)]
struct Totals {
    units: i128,
    payments: i32,
    amounts: i32,
    labels: i32,
    frauds: i32,
}

impl Totals {
    /// `sign` is 1 as the payment enters the window, and -1 as it leaves.
    fn count_payment(&mut self, amount: f64, sign: i32) {
        self.payments += sign;
        self.amounts += sign * i32::from(!amount.is_nan());
        self.units = self.units.wrapping_add(to_units(amount * f64::from(sign)));
    }

    fn count_label(&mut self, is_fraud: Option<bool>, sign: i32) {
        self.labels += sign * i32::from(is_fraud.is_some());
        self.frauds += sign * i32::from(is_fraud == Some(true));
    }

    fn mean(&self) -> f64 {
        let units = i64::try_from(self.units).map_or_else(|_| huge_to_float(self.units), |units| units as f64);
        units / (UNITS * f64::from(self.amounts))
    }
}

/// Out of line, or the compiler makes this slow call for every sum.
#[cold]
#[inline(never)]
fn huge_to_float(units: i128) -> f64 {
    units as f64
}

/// NaN is 0. A large amount has fewer exact decimals.
fn to_units(amount: f64) -> i128 {
    // The processor converts to 64 bits itself, and needs a call for 128.
    let rounded = |units: f64| i128::from((units + 0.5f64.copysign(units)) as i64);
    match amount.abs() {
        1e14.. => amount as i128 * UNITS as i128,
        1e5.. => rounded(amount * 1e4) * (UNITS / 1e4) as i128,
        _ => rounded(amount * UNITS),
    }
}

struct Key {
    name: Arc<str>,
    last_time: i64,
    /// How many of its payments are in the queue.
    queued: u32,
}

/// The payments that are at least `age` old have passed it.
#[derive(Clone, Copy)]
struct Edge {
    age: i64,
    passed: u64,
}

#[derive(Default)]
struct Queue {
    events: VecDeque<Event>,
    dropped: u64,
}

impl Queue {
    fn advance(&self, edge: &mut Edge, now: i64, mut pass: impl FnMut(&Event)) {
        let is_old = |event: &&Event| now - event.time >= edge.age;
        while let Some(event) = self.events.get((edge.passed - self.dropped) as usize).filter(is_old) {
            pass(event);
            edge.passed += 1;
        }
    }
}

pub struct History {
    queue: Queue,
    slots: HashMap<Arc<str>, u32>,
    keys: Vec<Key>,
    free_slots: Vec<u32>,
    /// For each slot, one for each window.
    totals: Vec<Totals>,
    window_ends: Vec<Edge>,
    /// Where labels fall due, and where they leave each window.
    label_edges: Option<(Edge, Vec<Edge>)>,
    longest_window: i64,
    longest_age: i64,
    plan: Plan,
    latest: Option<i64>,
    /// A payment that leapt far ahead. It joins the queue once the next shows that its year was no slip.
    leap: Option<(Box<str>, i64, Payment)>,
}

impl History {
    pub fn new(plan: &Plan) -> Self {
        let micros = |span: std::time::Duration| span.as_micros() as i64;
        let edge = |age| Edge { age, passed: 0 };
        let ends = |delay: i64| plan.windows.iter().map(|&window| edge(micros(window) + delay)).collect();
        let longest_window = plan.windows.iter().copied().max().map_or(0, micros);
        Self {
            queue: Queue::default(),
            slots: HashMap::default(),
            keys: Vec::new(),
            free_slots: Vec::new(),
            totals: Vec::new(),
            window_ends: ends(0),
            label_edges: plan.label_delay.map(micros).map(|delay| (edge(delay), ends(delay))),
            longest_window,
            longest_age: longest_window + plan.label_delay.map_or(0, micros),
            plan: plan.clone(),
            latest: None,
            leap: None,
        }
    }

    /// Adds a payment that an [`Order`](super::Order) admits, and writes its features in the order of [`Plan::columns`].
    pub fn add(&mut self, key: &str, time: i64, payment: &Payment, out: &mut [f32]) {
        if let Some((key, leap_time, payment)) = self.leap.take().filter(|leap| time >= leap.1) {
            self.append(&key, leap_time, &payment, out);
        }
        if self.latest.is_some_and(|latest| time - latest > self.plan.leap()) {
            // No earlier payment is within its windows.
            Self::new(&self.plan).append(key, time, payment, out);
            self.leap = Some((key.into(), time, *payment));
        } else {
            self.append(key, time, payment, out);
        }
    }

    fn append(&mut self, key: &str, time: i64, payment: &Payment, out: &mut [f32]) {
        self.latest = Some(time);
        self.move_on_to(time);
        let (slot, windows) = (self.slot(key, time), self.window_ends.len());
        let key = &mut self.keys[slot as usize];
        let since_last = time - std::mem::replace(&mut key.last_time, time);
        let has_last = key.queued > 0 && since_last < self.longest_window;
        key.queued += 1;
        self.queue.events.push_back(Event { time, amount: payment.amount, slot, is_fraud: payment.is_fraud });

        out[0] = if has_last { (since_last as f64 / MICROSECONDS) as f32 } else { f32::NAN };
        let outs = out[1..].chunks_exact_mut(if self.label_edges.is_some() { 4 } else { 3 });
        for (totals, out) in self.totals[slot as usize * windows..].iter_mut().zip(outs) {
            totals.count_payment(payment.amount, 1);
            let mean = totals.mean();
            let ratio = (payment.amount / mean) as f32;
            out[..3].copy_from_slice(&[
                totals.payments as f32,
                mean as f32,
                if ratio.is_finite() { ratio } else { f32::NAN },
            ]);
            if let Some(rate) = out.get_mut(3) {
                *rate = totals.frauds as f32 / totals.labels as f32;
            }
        }
    }

    fn move_on_to(&mut self, now: i64) {
        let (queue, totals, windows) = (&mut self.queue, &mut self.totals, self.window_ends.len());
        let first = |event: &Event| event.slot as usize * windows;
        for (window, edge) in self.window_ends.iter_mut().enumerate() {
            queue.advance(edge, now, |event| totals[first(event) + window].count_payment(event.amount, -1));
        }
        if let Some((due, ends)) = &mut self.label_edges {
            queue.advance(due, now, |event| {
                totals[first(event)..][..windows].iter_mut().for_each(|totals| totals.count_label(event.is_fraud, 1));
            });
            for (window, edge) in ends.iter_mut().enumerate() {
                queue.advance(edge, now, |event| totals[first(event) + window].count_label(event.is_fraud, -1));
            }
        }
        while let Some(event) = queue.events.pop_front_if(|event| now - event.time >= self.longest_age) {
            queue.dropped += 1;
            let key = &mut self.keys[event.slot as usize];
            key.queued -= 1;
            if key.queued == 0 {
                self.slots.remove(&key.name);
                self.free_slots.push(event.slot);
            }
        }
    }

    /// A freed slot's totals are all 0 again, as the sums are exact.
    fn slot(&mut self, name: &str, time: i64) -> u32 {
        if let Some(&slot) = self.slots.get(name) {
            return slot;
        }
        let key = Key { name: name.into(), last_time: time, queued: 0 };
        let slot = self.free_slots.pop().unwrap_or(self.keys.len() as u32);
        self.slots.insert(key.name.clone(), slot);
        match self.keys.get_mut(slot as usize) {
            Some(freed) => *freed = key,
            None => self.keys.push(key),
        }
        self.totals.resize(self.keys.len() * self.window_ends.len(), Totals::default());
        slot
    }

    /// The payments and the keys that there is room for.
    #[cfg(test)]
    pub fn size(&self) -> (usize, usize) {
        (self.queue.events.len(), self.keys.len())
    }
}
