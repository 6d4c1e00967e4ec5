//! The elements of an input tensor, in each of the protocol's three layouts.

use half::{bf16, f16};
use jam_proto::scoring::inference::InferTensorContents;
use serde_json::value::RawValue;

use crate::refusal::{Refusal, quoted};
use crate::served::rows::Value;

pub struct Tensor<'a> {
    pub name: &'a str,
    pub datatype: &'a str,
    pub shape: &'a [i64],
    pub contents: Contents<'a>,
}

#[derive(Clone, Copy)]
pub enum Contents<'a> {
    /// Little-endian elements, with a 32-bit length before each of type BYTES.
    Raw(&'a [u8]),
    Typed(&'a InferTensorContents),
    /// A list, flat or nested like the shape.
    Json(&'a RawValue),
    Absent,
}

/// Takes the next element, or `None` for one that no column could hold.
type Take<'t> = &'t mut dyn FnMut(Option<Value<'_>>) -> Result<(), Refusal>;

impl Tensor<'_> {
    pub fn problem(&self, problem: impl std::fmt::Display) -> Refusal {
        Refusal::Unfit(format!("tensor {} {problem}", quoted(self.name)))
    }

    /// Rows, and elements in each.
    pub fn size(&self) -> Result<(usize, usize), Refusal> {
        let size = match *self.shape {
            [rows] => usize::try_from(rows).ok().map(|rows| (rows, 1)),
            [rows, width] => usize::try_from(rows).ok().zip(usize::try_from(width).ok()),
            _ => None,
        };
        size.ok_or_else(|| self.problem("must have the shape [rows] or [rows, columns]"))
    }

    /// Passes on each element with its position, and checks that there are `count`.
    pub fn read(
        &self,
        count: usize,
        mut take: impl FnMut(usize, Option<Value<'_>>) -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        let mut seen = 0;
        let counted: Take<'_> = &mut |value| {
            seen += 1;
            if seen <= count { take(seen - 1, value) } else { Err(self.problem("has more elements than its shape")) }
        };
        match self.contents {
            Contents::Raw(bytes) => self.read_raw(bytes, counted)?,
            Contents::Typed(contents) => self.read_typed(contents, counted)?,
            Contents::Json(json) => self.read_json(json, self.shape.len(), counted)?,
            Contents::Absent => {}
        }
        if seen == count {
            Ok(())
        } else {
            Err(self.problem(format!("has {seen} elements, but its shape has {count}")))
        }
    }

    fn read_raw(&self, bytes: &[u8], take: Take<'_>) -> Result<(), Refusal> {
        macro_rules! each {
            ($element:ty, $value:path) => {{
                let (elements, []) = bytes.as_chunks() else { return Err(self.problem("ends within an element")) };
                elements.iter().try_for_each(|element| take(Some($value(<$element>::from_le_bytes(*element).into()))))
            }};
        }
        match self.datatype {
            "BOOL" => bytes.iter().try_for_each(|&byte| take(Some(Value::Truth(byte != 0)))),
            "INT8" => each!(i8, Value::Integer),
            "INT16" => each!(i16, Value::Integer),
            "INT32" => each!(i32, Value::Integer),
            "INT64" => each!(i64, Value::Integer),
            "UINT8" => each!(u8, Value::Integer),
            "UINT16" => each!(u16, Value::Integer),
            "UINT32" => each!(u32, Value::Integer),
            "UINT64" => each!(u64, Value::Integer),
            "FP16" => each!(f16, Value::Number),
            "BF16" => each!(bf16, Value::Number),
            "FP32" => each!(f32, Value::Number),
            "FP64" => each!(f64, Value::Number),
            "BYTES" => {
                let mut rest = bytes;
                while !rest.is_empty() {
                    let element;
                    (element, rest) = rest
                        .split_first_chunk()
                        .and_then(|(length, rest)| rest.split_at_checked(u32::from_le_bytes(*length) as usize))
                        .ok_or_else(|| self.problem("ends within an element"))?;
                    take(Some(self.text(element)?))?;
                }
                Ok(())
            }
            _ => Err(self.unknown_datatype()),
        }
    }

    fn read_typed(&self, contents: &InferTensorContents, take: Take<'_>) -> Result<(), Refusal> {
        macro_rules! each {
            ($field:ident, $value:path) => {
                contents.$field.iter().try_for_each(|&element| take(Some($value(element.into()))))
            };
        }
        match self.datatype {
            "BOOL" => each!(bool_contents, Value::Truth),
            "INT8" | "INT16" | "INT32" => each!(int_contents, Value::Integer),
            "INT64" => each!(int64_contents, Value::Integer),
            "UINT8" | "UINT16" | "UINT32" => each!(uint_contents, Value::Integer),
            "UINT64" => each!(uint64_contents, Value::Integer),
            "FP16" | "BF16" | "FP32" => each!(fp32_contents, Value::Number),
            "FP64" => each!(fp64_contents, Value::Number),
            "BYTES" => contents.bytes_contents.iter().try_for_each(|element| take(Some(self.text(element)?))),
            _ => Err(self.unknown_datatype()),
        }
    }

    /// JSON elements carry their own types, so the datatype is not needed.
    fn read_json(&self, list: &RawValue, depth: usize, take: Take<'_>) -> Result<(), Refusal> {
        let elements: Vec<&RawValue> =
            serde_json::from_str(list.get()).map_err(|_| self.problem("must have a list as its `data`"))?;
        for element in elements {
            if depth > 1 && element.get().starts_with('[') {
                let (width, mut seen) = (self.size()?.1, 0);
                self.read_json(element, depth - 1, &mut |value| {
                    seen += 1;
                    take(value)
                })?;
                if seen != width {
                    return Err(self.problem(format!("has a row of {seen} elements, but its shape has {width}")));
                }
            } else {
                take(Value::from_json(element))?;
            }
        }
        Ok(())
    }

    fn text<'b>(&self, element: &'b [u8]) -> Result<Value<'b>, Refusal> {
        str::from_utf8(element)
            .map(|text| Value::Text(text.into()))
            .map_err(|_| self.problem("holds text that is not UTF-8"))
    }

    fn unknown_datatype(&self) -> Refusal {
        self.problem(format!("has the datatype {}; use a number type, BOOL or BYTES", quoted(self.datatype)))
    }
}
