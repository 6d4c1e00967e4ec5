//! A site's own figures to and from their message.

use jam_federate::protocol::Comparison;
use jam_model::{Estimate, Loss, SitePrecision};

use super::{Malformed, wire};

impl From<Comparison> for wire::Comparison {
    fn from(Comparison { alone, together, gain, average_precision, cutoffs }: Comparison) -> Self {
        Self {
            alone: alone.map(Into::into),
            together: Some(together.into()),
            gain: gain.and_then(|gain| Some(Loss { log_loss: gain.value, interval: gain.interval? }.into())),
            average_precision_alone: average_precision.and_then(|precision| precision.alone),
            average_precision_together: average_precision.map(|precision| precision.together),
            cutoffs: cutoffs.map(|[review, block]| wire::Cutoffs { review, block }),
        }
    }
}

impl TryFrom<wire::Comparison> for Comparison {
    type Error = Malformed;

    fn try_from(message: wire::Comparison) -> Result<Self, Malformed> {
        let (alone, together) = (message.average_precision_alone, message.average_precision_together);
        let cutoffs = message.cutoffs.map(|cutoffs| [cutoffs.review, cutoffs.block]);
        let mut shares = cutoffs.into_iter().flatten().flatten().map(f64::from).chain(alone).chain(together);
        if !shares.all(|share| (0.0..=1.0 + 1e-9).contains(&share)) {
            return Err(Malformed("one of its figures is not between 0 and 1"));
        }
        let gain = message.gain.map(Loss::try_from).transpose()?;
        Ok(Self {
            alone: message.alone.map(TryInto::try_into).transpose()?,
            together: message.together.ok_or(Malformed("its comparison has no loss"))?.try_into()?,
            gain: gain.map(|gain| Estimate { value: gain.log_loss, interval: Some(gain.interval) }),
            average_precision: together.map(|together| SitePrecision { alone, together }),
            cutoffs,
        })
    }
}

impl From<Loss> for wire::Loss {
    fn from(Loss { log_loss, interval: [low, high] }: Loss) -> Self {
        Self { log_loss, low, high }
    }
}

impl TryFrom<wire::Loss> for Loss {
    type Error = Malformed;

    fn try_from(wire::Loss { log_loss, low, high }: wire::Loss) -> Result<Self, Malformed> {
        let finite = [log_loss, low, high].iter().all(|value| value.is_finite());
        finite.then_some(Self { log_loss, interval: [low, high] }).ok_or(Malformed("its loss is not finite"))
    }
}
