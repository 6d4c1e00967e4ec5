//! The one list of formats, by the endings of files' names.

use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    Csv,
    Tsv,
    /// Text whose name does not say what separates its cells.
    OtherText,
    Arff,
    Json,
    Parquet,
    Arrow,
    Workbook,
    /// Around one of the others.
    Compressed,
    /// Data that is neither read nor written.
    Unread,
}

const EXTENSIONS: [(FileKind, &[&str]); 10] = [
    (FileKind::Csv, &["csv"]),
    (FileKind::Tsv, &["tsv"]),
    (FileKind::OtherText, &["psv", "tab", "txt", "dat", "data", "test"]),
    (FileKind::Arff, &["arff"]),
    (FileKind::Json, &["json", "jsonl", "ndjson"]),
    (FileKind::Parquet, &["parquet", "parq", "pq"]),
    (FileKind::Arrow, &["arrow", "arrows", "feather", "ipc"]),
    (FileKind::Workbook, &["xlsx", "xlsm"]),
    (FileKind::Compressed, &["gz", "gzip", "zst", "zstd"]),
    (FileKind::Unread, &["xls", "zip"]),
];

/// How the names of files that are about the data start.
const NOT_DATA: [&str; 7] = ["readme", "licen", "notice", "manifest", "success", "makefile", "changelog"];

impl FileKind {
    pub fn is_text(self) -> bool {
        matches!(self, Self::Csv | Self::Tsv | Self::OtherText | Self::Arff | Self::Json)
    }

    /// `None` if the name's last extension is not known.
    pub fn of(path: &Path) -> Option<Self> {
        let extension = extension(path);
        EXTENSIONS.iter().find(|(_, names)| names.contains(&&*extension)).map(|(kind, _)| *kind)
    }
}

/// In small letters.
pub(crate) fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

pub(crate) fn without_compression(path: &Path) -> &Path {
    match FileKind::of(path) {
        Some(FileKind::Compressed) => Path::new(path.file_stem().unwrap_or_default()),
        _ => path,
    }
}

/// Whether a file of this name is among the parts of a folder that holds it.
pub fn is_part(name: &str) -> bool {
    let inner = without_compression(Path::new(name));
    let format = extension(inner);
    let is_read = FileKind::of(inner).is_some_and(|kind| !matches!(kind, FileKind::Compressed | FileKind::Unread));
    let name = name.to_lowercase();
    let is_data = is_read || format.is_empty() || (name.starts_with("part-") && format != "crc");
    is_data && !NOT_DATA.iter().any(|start| name.starts_with(start) && (format.is_empty() || *start == "readme"))
}
