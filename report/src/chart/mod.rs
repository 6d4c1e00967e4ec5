//! Charts in SVG. Places are in percent, so a chart fills any width while its text keeps its size.

mod axis;

pub use axis::Axis;
use maud::{Markup, Render, html};

use crate::parts::Tone;

/// A line's points that are nearer than this to the last one drawn, in percent of the chart, are left out.
const FINEST_STEP: f64 = 0.25;

pub type Point = [f64; 2];

pub struct Dot {
    pub at: Point,
    pub tone: Tone,
    /// Written beside it.
    pub label: &'static str,
    /// Shown when it is pointed at.
    pub hint: String,
}

pub struct Chart {
    pub across: Axis,
    pub up: Axis,
    pub line: Vec<Point>,
    /// A dashed line to compare with.
    pub guide: Vec<Point>,
    pub dots: Vec<Dot>,
}

fn in_percent(place: f64) -> String {
    format!("{place:.1}%")
}

impl Chart {
    pub fn new(across: Axis, up: Axis, line: Vec<Point>) -> Self {
        Self { across, up, line, guide: Vec::new(), dots: Vec::new() }
    }

    fn place(&self, [across, up]: Point) -> Point {
        [self.across.place(across), 100.0 - self.up.place(up)]
    }

    fn path(&self, points: &[Point]) -> String {
        let mut places: Vec<Point> = points.iter().map(|&point| self.place(point)).collect();
        places.dedup_by(|[x, y], [last_x, last_y]| (*x - *last_x).hypot(*y - *last_y) < FINEST_STEP);
        let steps = places.iter().map(|[x, y]| format!("{x:.1},{y:.1}"));
        format!("M{}", steps.collect::<Vec<_>>().join(" "))
    }

    /// Labels go above and below by turns, so that those of two close dots stay apart.
    fn dot(&self, dot: &Dot, is_above: bool) -> Markup {
        let [x, y] = self.place(dot.at);
        let (anchor, shift) = if x > 80.0 { ("end", -7) } else { ("start", 7) };
        let rise = if is_above || y > 88.0 { -9 } else { 18 };
        let [x, y] = [x, y].map(in_percent);
        html! {
            g class=(dot.tone) {
                title { (dot.hint) }
                circle cx=(x) cy=(y) r="4.5" {}
                @if !dot.label.is_empty() { text.label x=(x) y=(y) dx=(shift) dy=(rise) text-anchor=(anchor) { (dot.label) } }
            }
        }
    }
}

impl Render for Chart {
    fn render(&self) -> Markup {
        let Self { across, up, .. } = self;
        html! {
            figure {
                div.axis { (up.title) }
                svg.plot role="img" aria-label={ (up.title) ", against: " (across.title) } {
                    @for &tick in &up.ticks {
                        @let y = in_percent(100.0 - up.place(tick));
                        line.grid x1="0" x2="100%" y1=(y) y2=(y) {}
                        text x="-8" y=(y) dy="4" text-anchor="end" { ((up.label)(tick)) }
                    }
                    @for &tick in &across.ticks {
                        text x=(in_percent(across.place(tick))) y="100%" dy="19" text-anchor="middle" { ((across.label)(tick)) }
                    }
                    svg viewBox="0 0 100 100" preserveAspectRatio="none" {
                        @for (tone, points) in [(Tone::Faint, &self.guide), (Tone::Main, &self.line)] {
                            @if !points.is_empty() { path class=(tone) d=(self.path(points)) {} }
                        }
                    }
                    @for (index, dot) in self.dots.iter().enumerate() { (self.dot(dot, index % 2 == 0)) }
                }
                div.axis.across { (across.title) }
            }
        }
    }
}

/// A bar for a table's cell, which is full at 1.
pub fn bar(share: f64, tone: Tone) -> Markup {
    let width = if share > 0.0 { 100.0 * share.min(1.0) } else { 0.0 };
    html! {
        svg class={ "strip " (tone) } aria-hidden="true" {
            rect.track y="2" width="100%" height="8" rx="2" {}
            rect y="2" width=(in_percent(width)) height="8" rx="2" {}
        }
    }
}

/// An estimate and its interval for a table's cell, with a line at zero.
pub fn whisker(axis: &Axis, estimate: f64, [low, high]: [f64; 2], tone: Tone) -> Markup {
    let [zero, estimate, low, high] = [0.0, estimate, low, high].map(|value| in_percent(axis.place(value)));
    html! {
        svg class={ "strip " (tone) } aria-hidden="true" {
            line.zero x1=(zero) x2=(zero) y1="-8" y2="20" {}
            line x1=(low) x2=(high) y1="6" y2="6" {}
            circle cx=(estimate) cy="6" r="4" {}
        }
    }
}
