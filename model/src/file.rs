//! The model file: `JAMMODEL`, a little-endian `u32` version, the body, and a CRC-32 of all that.
//!
//! The body is the postcard encoding of the summary as JSON text, the encoding, the stack and, since format 2, an
//! optional detector.

use std::io::{self, BufWriter, Write};
use std::path::Path;

use jam_table::bins::Encoding;

use crate::detect::Detector;
use crate::{MAX_CLASSES, Shape, Stack, Summary, Unsound, require};

const MAGIC: &[u8; 8] = b"JAMMODEL";
const VERSION: u32 = 2;

/// A classifier, or an outlier detector, which has no classes and an empty stack.
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    pub summary: Summary,
    pub encoding: Encoding,
    pub stack: Stack,
    /// Beside a classifier, it gives each row's novelty.
    pub detector: Option<Detector>,
}

/// Callers add the name of the file.
#[derive(Debug, thiserror::Error)]
pub enum ModelError {
    #[error("this is not a model file; `jam train --out` writes those")]
    NotAModel,
    #[error("the model has format {0}, and this program reads format {VERSION}; upgrade jam")]
    Newer(u32),
    #[error("the model file is cut short or damaged; copy or train it again")]
    Damaged,
    #[error("the model cannot be used, as {0}; train it again")]
    Unsound(#[from] Unsound),
    #[error("this is an outlier detector, which has no classes; give a model from `jam train`, or use `jam predict`")]
    NotAClassifier,
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Model {
    pub fn shape(&self) -> Shape<'_> {
        Shape { features: &self.encoding.features, classes: self.summary.classes.len() }
    }

    pub fn is_detector(&self) -> bool {
        self.detector.is_some() && self.summary.classes.is_empty()
    }

    pub fn require_classifier(&self) -> Result<(), ModelError> {
        if self.is_detector() { Err(ModelError::NotAClassifier) } else { Ok(()) }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let summary = serde_json::to_string(&self.summary).expect("a summary is plain data");
        let header = [MAGIC.as_slice(), &VERSION.to_le_bytes()].concat();
        let body = (summary, &self.encoding, &self.stack, &self.detector);
        seal(postcard::to_extend(&body, header).expect("a vector grows"))
    }

    /// A checksum of all that decides a score. A site's copy has that of its original.
    pub fn fingerprint(&self) -> String {
        let Summary { label, classes, positive, missing, copy_of, .. } = &self.summary;
        if let Some(original) = copy_of {
            return original.clone();
        }
        let parts = (label, classes, positive, missing, &self.encoding, self.stack.for_scoring());
        let mut bytes = postcard::to_extend(&parts, Vec::new()).expect("a vector grows");
        // Nothing is added for no detector, so that a file of format 1 keeps its fingerprint.
        if let Some(detector) = &self.detector {
            bytes = postcard::to_extend(detector, bytes).expect("a vector grows");
        }
        if let Some(conventions) = self.summary.conventions.as_ref().filter(|own| **own != Default::default()) {
            bytes.extend(serde_json::to_vec(conventions).expect("they are plain data"));
        }
        format!("{:08x}", crc32fast::hash(&bytes))
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self, ModelError> {
        if !bytes.starts_with(MAGIC) {
            return Err(ModelError::NotAModel);
        }
        let (version, body) = unseal(bytes).ok_or(ModelError::Damaged)?;
        if version > VERSION {
            return Err(ModelError::Newer(version));
        }
        let ((summary, encoding, stack), rest) = postcard::take_from_bytes(body).map_err(|_| ModelError::Damaged)?;
        let detector = if version < 2 { None } else { postcard::from_bytes(rest).map_err(|_| ModelError::Damaged)? };
        let summary = serde_json::from_str(summary).map_err(|_| ModelError::Damaged)?;
        let model = Self { summary, encoding, stack, detector };
        model.check()?;
        Ok(model)
    }

    /// Whether it is safe to score.
    pub fn check(&self) -> Result<(), Unsound> {
        let has_classes = (2..=MAX_CLASSES).contains(&self.summary.classes.len());
        let is_bare_detector = self.is_detector() && self.stack.members.is_empty();
        require(has_classes || is_bare_detector, "it has too few or too many classes")?;
        require(self.encoding.is_sound(), "its bins do not fit its columns")?;
        self.stack.check(self.shape())?;
        self.detector.iter().try_for_each(|detector| detector.check(&self.encoding.inputs))
    }

    pub fn load(path: &Path) -> Result<Self, ModelError> {
        // A data file given by mistake may be huge, so look before reading it all.
        let (mut file, mut bytes) = (std::fs::File::open(path)?, Vec::new());
        io::copy(&mut io::Read::take(&mut file, MAGIC.len() as u64), &mut bytes)?;
        if bytes == MAGIC {
            io::copy(&mut file, &mut bytes)?;
        }
        Self::from_bytes(&bytes)
    }

    pub fn save(&self, path: &Path) -> io::Result<()> {
        write_atomically(path, |out| out.write_all(&self.to_bytes()))
    }
}

/// Ends a file's bytes with their checksum.
pub fn seal(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

/// The version and the body that follow eight magic bytes, unless the checksum is wrong.
pub fn unseal(bytes: &[u8]) -> Option<(u32, &[u8])> {
    let (sealed, checksum) = bytes.split_last_chunk()?;
    let (version, body) = sealed.get(MAGIC.len()..)?.split_first_chunk()?;
    (crc32fast::hash(sealed) == u32::from_le_bytes(*checksum)).then_some((u32::from_le_bytes(*version), body))
}

/// Replaces `path` with what `write` writes, or leaves it as it was.
pub fn write_atomically<E: From<io::Error>>(
    path: &Path,
    write: impl FnOnce(&mut (dyn Write + Send)) -> Result<(), E>,
) -> Result<(), E> {
    // Renaming over a link, a pipe or a device would replace it, not write to it.
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let earlier = path.metadata().ok();
    if earlier.as_ref().is_some_and(|earlier| !earlier.is_file()) {
        return write(&mut std::fs::File::create(path)?);
    }
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let draft = tempfile::Builder::new().prefix(".jam-").make_in(folder, |path| std::fs::File::create_new(path))?;
    if let Some(earlier) = earlier {
        draft.as_file().set_permissions(earlier.permissions())?;
    }
    let mut out = BufWriter::new(draft.as_file());
    write(&mut out)?;
    out.into_inner().map_err(io::Error::from)?.sync_data()?;
    draft.persist(path).map_err(io::Error::from)?;
    Ok(())
}
