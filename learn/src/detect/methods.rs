//! The list of methods.

use jam_model::detect::{Ensemble, Form};

use super::neighbours::{self, Base};
use super::{Fitted, Fitting, auto, care, columns, ensembles, forest, gaussian, ulara};
use crate::Setting;

pub struct Method {
    pub name: &'static str,
    pub about: &'static str,
    pub settings: &'static [Setting],
    kind: Kind,
}

#[derive(Clone, Copy)]
enum Kind {
    Auto,
    Plain(fn(&Fitting<'_>) -> Ensemble),
    /// Its cost grows with the cube of the dimensions.
    Gaussian(fn(&Fitting<'_>) -> Ensemble),
    Neighbours(Base),
    /// Over this neighbour detector, unless another is named.
    Ensemble(fn(&Fitting<'_>, Base) -> Fitted, Base),
}

const fn whole(key: &'static str, about: &'static str, least: u32, most: u32) -> Setting {
    Setting { key, about, least: least as f64, most: most as f64, whole: true }
}

const fn number(key: &'static str, about: &'static str, least: f64, most: f64) -> Setting {
    Setting { key, about, least, most, whole: false }
}

const fn neighbours(about: &'static str, least: u32) -> Setting {
    whole("k", about, least, Form::MAX_NEIGHBOURS)
}

const fn members(about: &'static str) -> Setting {
    whole("members", about, 1, 1000)
}

const REFERENCE: Setting = whole("rows", "the most reference rows (50,000, falling to 10,000 on more)", 2, 10_000_000);
const MEMBER_ROWS: Setting = whole("rows", "the most reference rows of a member (4,000)", 2, 50_000);
const MAXIMUM: Setting = whole("maximum", "1 takes the members' highest score, not their mean (0)", 0, 1);
const HUNDRED: Setting = members("how many members (100, or fewer on large data)");

impl Method {
    pub const ALL: &[Self] = &[
        Self {
            name: "auto",
            about: "an isolation forest with neighbour distances to the ordinary rows",
            settings: &[],
            kind: Kind::Auto,
        },
        Self {
            name: "zscore",
            about: "the largest z-score of any column",
            settings: &[whole("robust", "1 uses medians and their absolute deviations (0)", 0, 1)],
            kind: Kind::Plain(columns::z_score),
        },
        Self {
            name: "mahalanobis",
            about: "the squared Mahalanobis distance from the mean",
            settings: &[],
            kind: Kind::Gaussian(gaussian::mahalanobis),
        },
        Self {
            name: "likelihood",
            about: "the gain from moving a row out of a Gaussian into a uniform part",
            settings: &[number("share", "the uniform part's share of the mixture (0.05)", 0.0001, 0.5)],
            kind: Kind::Gaussian(gaussian::likelihood),
        },
        Self {
            name: "knn",
            about: "the distance to the k-th neighbour",
            settings: &[
                neighbours("how many neighbours (5)", 1),
                whole("mean", "1 takes the mean distance to all k (0)", 0, 1),
                REFERENCE,
            ],
            kind: Kind::Neighbours(Base::Knn),
        },
        Self {
            name: "density",
            about: "the inverse of the density: the mean distance to k neighbours",
            settings: &[
                neighbours("how many neighbours (5)", 1),
                whole("relative", "1 takes the neighbours' density over the row's own (0)", 0, 1),
                REFERENCE,
            ],
            kind: Kind::Neighbours(Base::Density),
        },
        Self {
            name: "lof",
            about: "the local outlier factor",
            settings: &[neighbours("how many neighbours (20)", 1), REFERENCE],
            kind: Kind::Neighbours(Base::Lof),
        },
        Self {
            name: "cluster",
            about: "the distance to the nearest k-means centre",
            settings: &[
                whole("k", "how many clusters (8)", 1, 1000),
                whole("relative", "1 divides by the cluster's median distance (0)", 0, 1),
            ],
            kind: Kind::Plain(neighbours::cluster),
        },
        Self {
            name: "parzen",
            about: "minus the log of a Gaussian kernel density",
            settings: &[
                number("bandwidth", "the kernels' width (rows^(-1/(dimensions + 4)))", 0.001, 1000.0),
                REFERENCE,
            ],
            kind: Kind::Neighbours(Base::Parzen),
        },
        Self {
            name: "iforest",
            about: "an isolation forest",
            settings: &[whole("trees", "how many trees (100)", 1, 5000), whole("rows", "for each tree (256)", 2, 4096)],
            kind: Kind::Plain(forest::fit),
        },
        Self {
            name: "abod",
            about: "how little the angles to k neighbours vary",
            settings: &[whole("k", "how many neighbours (10)", 3, 100), REFERENCE],
            kind: Kind::Neighbours(Base::Abod),
        },
        Self {
            name: "depth",
            about: "minus the halfspace depth, over random directions",
            settings: &[whole("directions", "how many directions (500)", 1, 5000)],
            kind: Kind::Plain(columns::depth),
        },
        Self {
            name: "ecod",
            about: "how far into each column's tails a row lies",
            settings: &[],
            kind: Kind::Plain(columns::ecod),
        },
        Self {
            name: "feature-bagging",
            about: "members that each see some of the columns",
            settings: &[members("how many members (10)"), MAXIMUM, MEMBER_ROWS],
            kind: Kind::Ensemble(ensembles::feature_bagging, Base::Lof),
        },
        Self {
            name: "subsampling",
            about: "members that each see a share of the rows",
            settings: &[
                members("how many members (25, or fewer on large data)"),
                number("share", "of the rows, for each member (0.1)", 0.0001, 1.0),
                MAXIMUM,
                MEMBER_ROWS,
            ],
            kind: Kind::Ensemble(ensembles::subsampling, Base::Density),
        },
        Self {
            name: "variable-sampling",
            about: "members that each see from 50 to 1,000 rows",
            settings: &[HUNDRED, MAXIMUM],
            kind: Kind::Ensemble(ensembles::variable_sampling, Base::Density),
        },
        Self {
            name: "rotated-bagging",
            about: "members that each see a few random directions",
            settings: &[HUNDRED, MAXIMUM, MEMBER_ROWS],
            kind: Kind::Ensemble(ensembles::rotated_bagging, Base::Density),
        },
        Self {
            name: "variable-rotated",
            about: "variable sampling and rotated bagging together",
            settings: &[HUNDRED, MAXIMUM],
            kind: Kind::Ensemble(ensembles::variable_rotated, Base::Density),
        },
        Self {
            name: "ulara",
            about: "members' ranks, weighted by how well they agree",
            settings: &[members("how many members (25)")],
            kind: Kind::Ensemble(ulara::fit, Base::Density),
        },
        Self {
            name: "care",
            about: "rounds of feature bagging, weighted by agreement, on ever cleaner samples",
            settings: &[
                members("how many members a round (100, or fewer on large data)"),
                whole("rounds", "the most rounds (15)", 1, 100),
            ],
            kind: Kind::Ensemble(care::fit, Base::Density),
        },
    ];

    pub fn is_ensemble(&self) -> bool {
        matches!(self.kind, Kind::Ensemble(..))
    }

    pub(super) fn usual_base(&self) -> Option<Base> {
        if let Kind::Ensemble(_, base) = self.kind { Some(base) } else { None }
    }

    pub(super) fn is_neighbour_detector(&self) -> bool {
        matches!(self.kind, Kind::Neighbours(_))
    }

    pub(super) fn fit(&self, fitting: &Fitting<'_>, base: Option<Base>) -> Result<Fitted, String> {
        let (width, most) = (fitting.points.width, gaussian::MOST_DIMENSIONS);
        match self.kind {
            Kind::Gaussian(_) if width > most => Err(format!(
                "{} works in at most {most} dimensions, and these columns make {width}; --ignore some, or choose \
                 another --method",
                self.name
            )),
            Kind::Plain(fit) | Kind::Gaussian(fit) => Ok(fit(fitting).into()),
            Kind::Auto => Ok(auto::fit(fitting)),
            Kind::Neighbours(base) => Ok(base.fit_alone(fitting)),
            Kind::Ensemble(fit, usual) => Ok(fit(fitting, base.unwrap_or(usual))),
        }
    }
}
