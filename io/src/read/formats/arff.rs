//! Weka's ARFF, dense or sparse.

use std::borrow::Cow;
use std::sync::Arc;

use jam_table::ColumnType;

use super::java_dates::Pattern;
use crate::read::block::{Block, Grid};
use crate::read::lines::{Lines, Passage, numbered};
use crate::read::part::{Chunk, Chunks, Heading, Layout, Rows};
use crate::read::{ReadError, limits};

struct Attribute {
    heading: Heading,
    /// What a sparse row means by leaving it out.
    omitted: String,
    date_format: Option<Pattern>,
}

struct Arff {
    lines: Lines,
    attributes: Arc<[Attribute]>,
}

fn after_keyword<'a>(line: &'a str, keyword: &str) -> Option<&'a str> {
    line.split_at_checked(keyword.len()).filter(|(start, _)| start.eq_ignore_ascii_case(keyword)).map(|(_, rest)| rest)
}

pub(super) fn starts_header(head: &str) -> bool {
    let first = numbered(head, 1).find(|(_, line)| !line.starts_with('%'));
    first.is_some_and(|(_, line)| after_keyword(line, "@relation ").is_some())
}

pub(super) fn open(mut lines: Lines) -> Result<(Layout, Rows), ReadError> {
    let (mut attributes, mut reached_data) = (Vec::new(), false);
    while !reached_data {
        let first_line = lines.line();
        let head = lines.peek()?;
        let mut length = head.len();
        for (number, line) in numbered(head, first_line) {
            if let Some(declaration) = after_keyword(line, "@attribute") {
                attributes.push(attribute(declaration).map_err(|error| error.at_line(number))?);
                limits::check_columns(attributes.len())?;
            } else if after_keyword(line, "@data").is_some() {
                length = line.as_ptr().addr() - head.as_ptr().addr() + line.len();
                reached_data = true;
                break;
            } else if !line.starts_with('%') && after_keyword(line, "@relation").is_none() {
                return Err(
                    ReadError::new("an ARFF header has only @relation, @attribute and @data lines").at_line(number)
                );
            }
        }
        if length == 0 || (reached_data && attributes.is_empty()) {
            return Err(ReadError::new(
                "an ARFF file needs @attribute lines and then @data; this one may be cut short",
            ));
        }
        lines.skip(length);
    }
    let headings = attributes.iter().map(|attribute| attribute.heading.clone()).collect();
    Ok((Layout { headings, ..Layout::default() }, Rows::new(Arff { lines, attributes: attributes.into() })))
}

fn attribute(declaration: &str) -> Result<Attribute, ReadError> {
    let mut words = Words(declaration);
    let name = words.next()?.unwrap_or_default();
    let (declared, omitted, date_format) = if words.take('{') {
        (ColumnType::Category, words.next()?.unwrap_or_default().into_owned(), None)
    } else {
        match &*words.next()?.unwrap_or_default().to_lowercase() {
            "numeric" | "real" | "integer" => (ColumnType::Number, "0".to_owned(), None),
            "string" => (ColumnType::Category, String::new(), None),
            "date" => {
                let unknown = |letter| {
                    let problem = format!(
                        "the date's pattern has the letter `{letter}`, which is not read; write the dates without it"
                    );
                    ReadError::new(problem).in_column(&name)
                };
                let pattern = words.next()?.map(|pattern| Pattern::new(&pattern)).transpose().map_err(unknown)?;
                (ColumnType::Time, "1970-01-01".to_owned(), pattern)
            }
            _ => return Err(ReadError::new("the type must be numeric, string, date or a {list}").in_column(&name)),
        }
    };
    Ok(Attribute { heading: Heading { declared: Some(declared), ..Heading::named(&name) }, omitted, date_format })
}

/// The rest of a line. Commas and spaces both separate its words.
struct Words<'a>(&'a str);

impl<'a> Words<'a> {
    fn take(&mut self, sign: char) -> bool {
        self.0.trim_start().strip_prefix(sign).map(|rest| self.0 = rest).is_some()
    }

    /// `None` at a brace, a comment or the end.
    fn next(&mut self) -> Result<Option<Cow<'a, str>>, ReadError> {
        self.take(',');
        let text = self.0.trim_start();
        let Some(quote) = text.chars().next().filter(|first| matches!(first, '\'' | '"')) else {
            let end = text.find(|letter: char| letter.is_whitespace() || ",{}%".contains(letter)).unwrap_or(text.len());
            self.0 = &text[end..];
            return Ok((end > 0 || text.starts_with(',')).then(|| text[..end].into()));
        };
        let (mut word, mut letters) = (String::new(), text[1..].chars());
        while let Some(letter) = letters.next() {
            if letter == quote {
                self.0 = letters.as_str();
                return Ok(Some(word.into()));
            }
            word.extend(match (letter == '\\').then(|| letters.next()) {
                None => Some(letter),
                Some(Some('n')) => Some('\n'),
                Some(Some('r')) => Some('\r'),
                Some(Some('t')) => Some('\t'),
                Some(escaped) => escaped,
            });
        }
        Err(ReadError::new("a quote is never closed; add or remove one"))
    }
}

impl Chunks for Arff {
    fn next(&mut self, _: &[bool]) -> Result<Option<Chunk>, ReadError> {
        let attributes = self.attributes.clone();
        let passage = self.lines.take_sparse(attributes.len())?;
        Ok(passage.map(|passage| Box::new(move || split(passage, &attributes).map(Block::Rows)) as Chunk))
    }

    fn notices(&self) -> Vec<String> {
        Vec::from_iter(self.lines.encoding_notice())
    }
}

fn split(passage: Passage, attributes: &[Attribute]) -> Result<Grid, ReadError> {
    passage.into_rows(|text, line| Grid::filled(attributes.len(), |grid| push_rows(&text, line, attributes, grid)))
}

fn push_rows(text: &str, first_line: u64, attributes: &[Attribute], grid: &mut Grid) -> Result<(), ReadError> {
    let mut cells = Vec::new();
    for (number, line) in numbered(text, first_line).filter(|(_, line)| !line.starts_with('%')) {
        read_row(Words(line), attributes, &mut cells).map_err(|error| error.at_line(number))?;
        grid.push_row(number, cells.iter().map(|cell| &**cell));
    }
    Ok(())
}

fn read_row<'a>(
    mut words: Words<'a>,
    attributes: &'a [Attribute],
    cells: &mut Vec<Cow<'a, str>>,
) -> Result<(), ReadError> {
    let width = attributes.len();
    let misfit = || ReadError::new(format_args!("the row does not fit the {width} attributes; correct or remove it"));
    let value = |attribute: &Attribute, word: Cow<'a, str>| match &attribute.date_format {
        _ if word == "?" || word.is_empty() => Ok(Cow::Borrowed("")),
        Some(pattern) => pattern.rewrite(word.trim()).map(Cow::Owned).ok_or_else(|| {
            ReadError::about_cell(&word, "does not fit its attribute's date pattern; correct one of them")
                .in_column(&attribute.heading.name)
        }),
        None => Ok(word),
    };
    cells.clear();
    if words.take('{') {
        cells.extend(attributes.iter().map(|attribute| Cow::Borrowed(&*attribute.omitted)));
        while let Some(index) = words.next()? {
            let position = index.parse().ok().filter(|&position: &usize| position < width).ok_or_else(misfit)?;
            cells[position] = value(&attributes[position], words.next()?.ok_or_else(misfit)?)?;
        }
        words.take('}').then_some(()).ok_or_else(misfit)?;
    } else {
        if words.0.starts_with(',') {
            cells.push("".into());
        }
        while let Some(attribute) = attributes.get(cells.len()) {
            cells.push(value(attribute, words.next()?.ok_or_else(misfit)?)?);
        }
    }
    if words.next()?.is_some() {
        return Err(misfit());
    }
    if words.take('{') {
        Err(ReadError::new("the row has a weight, which cannot be used; remove the weights"))
    } else {
        Ok(())
    }
}
