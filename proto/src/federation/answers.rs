//! Questions and answers to and from their messages.

use bytes::Bytes;
use jam_federate::protocol::{Answer, ColumnDescription, Description, Means, Offer, Question, Tally};
use jam_federate::{Share, SumKind};
use jam_model::points::Points;
use jam_table::{ColumnType, Zone};

use super::wire::{self, column, description, reply};
use super::{Malformed, one_line};

impl wire::Request {
    pub fn encode_question(question: &Question) -> Bytes {
        postcard::to_stdvec(question).expect("a question is plain data").into()
    }

    pub fn decode_question(bytes: &[u8]) -> Result<Question, Malformed> {
        postcard::from_bytes(bytes).map_err(|_| Malformed("the question cannot be read"))
    }
}

impl From<Answer> for reply::Content {
    /// Sums are left out: they leave a site only in reply to a [`wire::Sum`], which is what gets masked.
    fn from(answer: Answer) -> Self {
        match answer {
            Answer::Sums(_) => Self::Ready(wire::Ready::default()),
            Answer::Description(description) => Self::Description(description.into()),
            Answer::Means(Means { points, rows }) => {
                Self::Means(wire::Means { width: points.width as u32, coordinates: points.values, rows })
            }
            Answer::Notices(notices) => Self::Notices(wire::Notices { notices }),
            Answer::Members(offers) => Self::Members(wire::Members { offers: offers.iter().map(Into::into).collect() }),
            Answer::Comparison(comparison) => Self::Comparison(comparison.map(Into::into).unwrap_or_default()),
        }
    }
}

impl TryFrom<reply::Content> for Answer {
    type Error = Malformed;

    /// Whether a classifier fits the job's bins is for the job to check.
    fn try_from(content: reply::Content) -> Result<Self, Malformed> {
        use reply::Content;
        Ok(match content {
            Content::Ready(_) => Self::sums(Vec::new()),
            Content::Description(description) => Self::Description(description.try_into()?),
            Content::Means(wire::Means { width, coordinates, rows }) => {
                Self::Means(Means { points: Points { width: width as usize, values: coordinates }, rows })
            }
            Content::Notices(message) => Self::Notices(message.notices.iter().map(|text| one_line(text)).collect()),
            Content::Members(members) => {
                Self::Members(members.offers.into_iter().map(TryInto::try_into).collect::<Result<_, _>>()?)
            }
            Content::Comparison(message) => Self::Comparison(message.together.map(|_| message.try_into()).transpose()?),
            Content::Sums(_) | Content::Failure(_) | Content::Forgotten(_) => {
                return Err(Malformed("its reply does not answer the question"));
            }
        })
    }
}

impl From<Description> for wire::Description {
    fn from(Description { tag, sums, share, cohort, min_peers, rows, classes, columns, notices }: Description) -> Self {
        let share = match share {
            Share::All => description::Share::All,
            Share::Sums => description::Share::Sums,
            Share::Models => description::Share::Models,
        };
        let columns = columns.into_iter().map(Into::into).collect();
        let sums = match sums {
            SumKind::Guarded => description::SumKind::Guarded,
            SumKind::Exact => description::SumKind::Exact,
        };
        Self { tag, sums: sums.into(), share: share.into(), cohort, min_peers, rows, classes, columns, notices }
    }
}

impl TryFrom<wire::Description> for Description {
    type Error = Malformed;

    fn try_from(message: wire::Description) -> Result<Self, Malformed> {
        let share = match message.share() {
            description::Share::All => Share::All,
            description::Share::Sums => Share::Sums,
            description::Share::Models => Share::Models,
            description::Share::Unspecified => return Err(Malformed("it states no policy")),
        };
        let sums = match message.sums() {
            description::SumKind::Guarded => SumKind::Guarded,
            description::SumKind::Exact => SumKind::Exact,
            description::SumKind::Unspecified => return Err(Malformed("it states no kind of sums")),
        };
        let wire::Description { tag, cohort, min_peers, rows, classes, columns, notices, .. } = message;
        // Far above any real site, and low enough that totals over sites cannot overflow.
        if rows > 1 << 40 {
            return Err(Malformed("it claims an impossible number of rows"));
        }
        let notices = notices.iter().map(|notice| one_line(notice)).collect();
        Ok(Self {
            tag,
            sums,
            share,
            cohort,
            min_peers,
            rows,
            classes,
            columns: columns.into_iter().map(Into::into).collect(),
            notices,
        })
    }
}

impl From<ColumnDescription> for wire::Column {
    fn from(ColumnDescription { name, column_type, categories, tally, zone }: ColumnDescription) -> Self {
        let column_type = match column_type {
            None => column::Type::Unspecified,
            Some(ColumnType::Number) => column::Type::Number,
            Some(ColumnType::Category) => column::Type::Category,
            Some(ColumnType::Time) => column::Type::Time,
        };
        let tally = tally.map(|Tally { rows, is_declared }| wire::Tally { rows, is_declared });
        let zone = zone.map(|zone| if let Zone::Named(name) = zone { name } else { String::new() });
        Self { name, r#type: column_type.into(), categories, tally, zone }
    }
}

impl From<wire::Column> for ColumnDescription {
    fn from(message: wire::Column) -> Self {
        let column_type = match message.r#type() {
            column::Type::Unspecified => None,
            column::Type::Number => Some(ColumnType::Number),
            column::Type::Category => Some(ColumnType::Category),
            column::Type::Time => Some(ColumnType::Time),
        };
        let tally = message.tally.map(|wire::Tally { rows, is_declared }| Tally { rows, is_declared });
        let zone = message.zone.map(|name| Zone::named(&name).unwrap_or(Zone::Local));
        Self { name: message.name, column_type, categories: message.categories, tally, zone }
    }
}

impl From<&Offer> for wire::Offer {
    fn from(offer: &Offer) -> Self {
        let encode = |classifier| postcard::to_stdvec(classifier).expect("a classifier is plain data").into();
        Self { learner: offer.learner.clone(), classifiers: offer.classifiers.iter().map(encode).collect() }
    }
}

impl TryFrom<wire::Offer> for Offer {
    type Error = Malformed;

    fn try_from(wire::Offer { learner, classifiers }: wire::Offer) -> Result<Self, Malformed> {
        let classifiers = classifiers.iter().map(|bytes| postcard::from_bytes(bytes)).collect::<Result<_, _>>();
        Ok(Self { learner, classifiers: classifiers.map_err(|_| Malformed("one of its members cannot be read"))? })
    }
}
