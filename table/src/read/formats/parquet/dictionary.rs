//! Reads a dictionary-encoded text column as its codes. The library gives only values, so it is shown a dictionary of
//! the numbers 0, 1, 2 and so on in place of the real one.

use std::sync::Arc;

use parquet::basic::{ConvertedType, Encoding, Type as Physical};
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::column::reader::{ColumnReader, get_column_reader};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::schema::types::{ColumnDescriptor, Type};

use super::cells::FREE_TEXT_BYTES;

const CODED: [Encoding; 2] = [Encoding::RLE_DICTIONARY, Encoding::PLAIN_DICTIONARY];

/// A reader of the column's values or, if it comes with a dictionary, of codes into that.
pub(super) fn open(
    chunk: &ColumnChunkMetaData,
    mut pages: Box<dyn PageReader>,
) -> Result<(ColumnReader, Option<Vec<String>>)> {
    let column = chunk.column_descr_ptr();
    let is_text = column.physical_type() == Physical::BYTE_ARRAY && column.converted_type() == ConvertedType::UTF8;
    let is_coded = chunk.page_encoding_stats_mask().is_some_and(|used| CODED.iter().any(|&coded| used.is_only(coded)));
    if !is_text || !is_coded || column.max_rep_level() > 0 {
        return Ok((get_column_reader(column, pages), None));
    }
    let first = pages.get_next_page()?;
    let Some(texts) = first.as_ref().and_then(short_texts) else {
        return Ok((get_column_reader(column, Box::new(Pages { first, rest: pages })), None));
    };
    let num_values = texts.len() as u32;
    let buf = Vec::from_iter((0..num_values).flat_map(u32::to_le_bytes)).into();
    let first = Some(Page::DictionaryPage { buf, num_values, encoding: Encoding::PLAIN, is_sorted: false });
    let whole_numbers = Type::primitive_type_builder(column.name(), Physical::INT32).build()?;
    let codes = ColumnDescriptor::new(Arc::new(whole_numbers), column.max_def_level(), 0, column.path().clone());
    Ok((get_column_reader(Arc::new(codes), Box::new(Pages { first, rest: pages })), Some(texts)))
}

/// The texts of a dictionary page, each of which follows its length. Long ones are left to the reader that counts them.
fn short_texts(page: &Page) -> Option<Vec<String>> {
    let Page::DictionaryPage { buf, num_values, .. } = page else { return None };
    let mut rest = &buf[..];
    let text = |_| {
        let length = u32::from_le_bytes(rest.split_off(..4)?.try_into().ok()?);
        let bytes = rest.split_off(..length as usize).filter(|_| u64::from(length) <= FREE_TEXT_BYTES)?;
        String::from_utf8(bytes.to_vec()).ok()
    };
    (0..*num_values).map(text).collect()
}

/// Pages, with the first put back or replaced.
struct Pages {
    first: Option<Page>,
    rest: Box<dyn PageReader>,
}

impl Iterator for Pages {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Result<Page>> {
        self.get_next_page().transpose()
    }
}

impl PageReader for Pages {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        match self.first.take() {
            Some(first) if first.is_dictionary_page() => Ok(Some(first)),
            Some(_) => Err(ParquetError::General("a column lacks its dictionary".to_owned())),
            None => match self.rest.get_next_page()? {
                Some(page) if !CODED.contains(&page.encoding()) => {
                    Err(ParquetError::General("a column is not encoded as the footer says".to_owned()))
                }
                page => Ok(page),
            },
        }
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        match self.first {
            Some(_) => Ok(Some(PageMetadata { num_rows: None, num_levels: None, is_dict: true })),
            None => self.rest.peek_next_page(),
        }
    }

    fn skip_next_page(&mut self) -> Result<()> {
        if self.first.take().is_some() { Ok(()) } else { self.rest.skip_next_page() }
    }
}
