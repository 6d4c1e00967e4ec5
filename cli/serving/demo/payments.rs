//! Made-up card payments. Every sign of fraud also turns up in honest payments, so no one column gives it away.

use std::fmt::Write;

use rand::rngs::Xoshiro256PlusPlus;

use rand::{RngExt, SeedableRng};

pub const LABEL: &str = "fraud";
pub const FRAUD: &str = "yes";
pub const AMOUNT: &str = "amount";
pub const COLUMNS: [&str; 9] = [
    AMOUNT,
    "merchant",
    "channel",
    "hour",
    "km_from_home",
    "payments_last_hour",
    "new_device",
    "customer_age",
    "account_days",
];
const FRAUD_SHARE: f64 = 0.02;

#[derive(Clone, Copy, PartialEq)]
pub enum Fraud {
    CardTesting,
    ClonedCards,
    AccountTakeover,
    TransferScams,
}

impl Fraud {
    const ALL: [Self; 4] = [Self::CardTesting, Self::ClonedCards, Self::AccountTakeover, Self::TransferScams];

    pub fn name(self) -> &'static str {
        match self {
            Self::CardTesting => "card testing",
            Self::ClonedCards => "cloned cards",
            Self::AccountTakeover => "account takeover",
            Self::TransferScams => "transfer scams",
        }
    }
}

pub struct Bank {
    pub name: &'static str,
    /// The kind that it has mostly met so far.
    pub usual_fraud: Fraud,
    /// How much its customers spend, against the others'.
    wealth: f64,
}

pub const BANKS: [Bank; 4] = [
    Bank { name: "north", usual_fraud: Fraud::CardTesting, wealth: 0.8 },
    Bank { name: "east", usual_fraud: Fraud::ClonedCards, wealth: 1.0 },
    Bank { name: "south", usual_fraud: Fraud::AccountTakeover, wealth: 1.1 },
    Bank { name: "west", usual_fraud: Fraud::TransferScams, wealth: 1.3 },
];

#[derive(Clone, Copy)]
pub enum Month {
    /// About six frauds in ten are of the bank's usual kind.
    Past,
    /// The gangs have moved on, and every bank meets every kind.
    Next,
}

pub struct Payment {
    amount: f64,
    merchant: &'static str,
    channel: &'static str,
    hour: u32,
    /// Unknown for a payment made from afar.
    km_from_home: Option<f64>,
    payments_last_hour: u32,
    /// Unknown for a payment made in person.
    new_device: Option<bool>,
    customer_age: u32,
    account_days: u32,
    fraud: Option<Fraud>,
}

impl Payment {
    /// A television bought at night from a phone that the bank has never seen.
    pub const SUSPICIOUS: Self = Self {
        amount: 899.0,
        merchant: "electronics",
        channel: "online",
        hour: 3,
        km_from_home: None,
        payments_last_hour: 2,
        new_device: Some(true),
        customer_age: 41,
        account_days: 1520,
        fraud: None,
    };

    /// In the order of [`COLUMNS`].
    pub fn cells(&self) -> [String; COLUMNS.len()] {
        [
            format!("{:.2}", self.amount),
            self.merchant.to_owned(),
            self.channel.to_owned(),
            self.hour.to_string(),
            self.km_from_home.map_or_else(String::new, |km| format!("{km:.1}")),
            self.payments_last_hour.to_string(),
            self.new_device.map_or("", |is_new| if is_new { "yes" } else { "no" }).to_owned(),
            self.customer_age.to_string(),
            self.account_days.to_string(),
        ]
    }

    pub fn is_fraud(&self) -> bool {
        self.fraud.is_some()
    }
}

pub fn to_csv<'a>(payments: impl IntoIterator<Item = &'a Payment>) -> String {
    let mut csv = format!("{},{LABEL}\n", COLUMNS.join(","));
    for payment in payments {
        let label = if payment.is_fraud() { FRAUD } else { "no" };
        writeln!(csv, "{},{label}", payment.cells().join(",")).expect("a string grows");
    }
    csv
}

/// Each kind of merchant with its share of payments, its typical amount, and how often it is paid online.
const MERCHANTS: [(&str, f64, f64, f64); 10] = [
    ("groceries", 0.27, 28.0, 0.08),
    ("restaurant", 0.17, 22.0, 0.15),
    ("transport", 0.11, 7.0, 0.3),
    ("fuel", 0.08, 48.0, 0.0),
    ("clothing", 0.08, 55.0, 0.5),
    ("digital goods", 0.09, 8.0, 1.0),
    ("electronics", 0.04, 140.0, 0.65),
    ("travel", 0.03, 220.0, 0.85),
    ("cash", 0.07, 70.0, 0.0),
    ("transfer", 0.06, 160.0, 1.0),
];

pub struct Generator(Xoshiro256PlusPlus);

impl Generator {
    pub fn new(seed: u64) -> Self {
        Self(Xoshiro256PlusPlus::seed_from_u64(seed))
    }

    pub fn month(&mut self, bank: &Bank, month: Month, count: usize) -> Vec<Payment> {
        let payment = |_| {
            let honest = self.honest(bank);
            if !self.chance(FRAUD_SHARE) {
                return honest;
            }
            let is_usual = matches!(month, Month::Past) && self.chance(0.5);
            let kind = if is_usual { bank.usual_fraud } else { self.pick(&Fraud::ALL) };
            Payment { fraud: Some(kind), ..self.defraud(honest, kind) }
        };
        (0..count).map(payment).collect()
    }

    fn honest(&mut self, bank: &Bank) -> Payment {
        let mut draw: f64 = self.0.random();
        let mut is_drawn = |share: f64| {
            draw -= share;
            draw < 0.0
        };
        let (merchant, _, typical, online) =
            MERCHANTS.into_iter().find(|kind| is_drawn(kind.1)).unwrap_or(MERCHANTS[0]);
        let amount = self.around(typical * bank.wealth, 0.8);
        let is_remote = self.chance(online);
        let channel = match merchant {
            "cash" => "atm",
            "transfer" => "app",
            _ if is_remote => "online",
            _ if amount < 50.0 && self.chance(0.8) => "contactless",
            _ if self.chance(0.04) => "stripe",
            _ => "chip",
        };
        let usual_distance = if self.chance(0.06) { 400.0 } else { 4.0 };
        let is_busy = self.chance(0.04);
        Payment {
            amount: if merchant == "cash" { banknotes(amount) } else { amount },
            merchant,
            channel,
            hour: self.hour_near(14.5, if is_remote { 5.0 } else { 3.8 }),
            km_from_home: (!is_remote).then(|| self.around(usual_distance, 1.0)),
            payments_last_hour: self.around(if is_busy { 2.5 } else { 0.45 }, 0.7) as u32,
            new_device: is_remote.then(|| self.chance(0.06)),
            customer_age: self.around(42.0, 0.35).clamp(18.0, 94.0) as u32,
            account_days: self.around(1400.0, 0.9).min(15_000.0) as u32,
            fraud: None,
        }
    }

    /// What a gang does with the card of the customer who made `honest`.
    fn defraud(&mut self, honest: Payment, kind: Fraud) -> Payment {
        match kind {
            // Bursts of tiny payments, to find which stolen numbers work.
            Fraud::CardTesting => Payment {
                amount: self.around(2.0, 0.7),
                merchant: self.pick(&["digital goods", "digital goods", "transport"]),
                channel: "online",
                hour: self.0.random_range(0..24),
                km_from_home: None,
                payments_last_hour: self.around(4.0, 0.7) as u32,
                new_device: Some(self.chance(0.5)),
                ..honest
            },
            // A copy of the magnetic stripe, used far from the card's owner.
            Fraud::ClonedCards => {
                let (merchant, channel) =
                    self.pick(&[("cash", "atm"), ("cash", "atm"), ("fuel", "stripe"), ("clothing", "stripe")]);
                let amount = self.around(190.0, 0.6);
                Payment {
                    amount: if merchant == "cash" { banknotes(amount) } else { amount },
                    merchant,
                    channel,
                    hour: self.hour_near(21.0, 5.0),
                    km_from_home: Some(self.around(700.0, 1.2)),
                    payments_last_hour: self.around(1.2, 0.8) as u32,
                    new_device: None,
                    ..honest
                }
            }
            // A stolen password, and goods that are easy to sell on.
            Fraud::AccountTakeover => Payment {
                amount: self.around(520.0, 0.7),
                merchant: self.pick(&["electronics", "electronics", "travel", "clothing"]),
                channel: "online",
                hour: self.hour_near(2.0, 4.0),
                km_from_home: None,
                payments_last_hour: self.around(1.2, 0.8) as u32,
                new_device: Some(self.chance(0.8)),
                ..honest
            },
            // Customers talked into sending the money themselves, from their own phones, in office hours.
            Fraud::TransferScams => Payment {
                amount: (self.around(1100.0, 0.7) / 10.0).ceil() * 10.0,
                merchant: "transfer",
                channel: "app",
                hour: self.hour_near(13.0, 2.5),
                km_from_home: None,
                new_device: Some(self.chance(0.06)),
                customer_age: self.around(66.0, 0.2).clamp(18.0, 94.0) as u32,
                ..honest
            },
        }
    }

    /// From 0 up to `limit`.
    pub fn below(&mut self, limit: f64) -> f64 {
        self.0.random_range(0.0..limit)
    }

    pub fn chance(&mut self, probability: f64) -> bool {
        self.0.random_bool(probability)
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.0.random_range(0..choices.len())]
    }

    /// Box and Muller's transform.
    fn normal(&mut self) -> f64 {
        let (radius, angle): (f64, f64) = (1.0 - self.0.random::<f64>(), self.0.random());
        (-2.0 * radius.ln()).sqrt() * (std::f64::consts::TAU * angle).cos()
    }

    /// Log-normal, with this median.
    pub fn around(&mut self, median: f64, spread: f64) -> f64 {
        median * (spread * self.normal()).exp()
    }

    pub fn hour_near(&mut self, peak: f64, spread: f64) -> u32 {
        ((peak + spread * self.normal()).floor() as i32).rem_euclid(24) as u32
    }
}

fn banknotes(amount: f64) -> f64 {
    (amount / 20.0).ceil() * 20.0
}
