//! Loads a `.gltf` or `.glb` file as a [`Model`], and adds its meshes and images as *sub-assets*: parts of the file
//! that can be loaded by a label, as in `ship.glb#hull`.

use std::collections::HashSet;
use std::marker::PhantomData;

use ebbpool::assets::{BoxError, Handle, Image, LoadContext, Loader};
use gltf::{Gltf, buffer};

use crate::meshes::Mesh;

/// The asset for a whole file, with handles to its sub-assets. `T` is the renderer's type of texture.
pub struct Model<T: 'static> {
    pub meshes: Vec<Handle<Mesh>>,
    pub textures: Vec<Handle<T>>,
}

/// Loads a `Model<T>`. The asset service must also be given a *stage*, a later step of loading, that turns an [`Image`]
/// into a `T`. `renderer.rs` makes one.
pub struct GltfLoader<T>(pub PhantomData<T>);

impl<T: Send + Sync + 'static> Loader for GltfLoader<T> {
    type Asset = Model<T>;

    fn extensions(&self) -> Vec<&str> {
        vec!["gltf", "glb"]
    }

    fn load(&self, bytes: Vec<u8>, context: &LoadContext<'_>) -> Result<Model<T>, BoxError> {
        let Gltf { document, mut blob } = Gltf::from_slice(&bytes)?;
        let mut buffers: Vec<Vec<u8>> = Vec::new();
        for buffer in document.buffers() {
            buffers.push(match buffer.source() {
                buffer::Source::Bin => blob.take().ok_or("the binary chunk is missing")?,
                buffer::Source::Uri(uri) => read_uri(uri, context)?,
            });
        }

        // Labels must be unique, and are compared as paths. Names in glTF are optional, and may be any text.
        let mut taken: HashSet<String> = HashSet::new();
        let mut label = |name: Option<&str>, kind: &str, index: usize| -> String {
            match name {
                Some(name) if !name.contains(['/', '\\']) && taken.insert(name.into()) => {
                    name.into()
                }
                _ => format!("{kind}/{index}"),
            }
        };

        let mut model = Model { meshes: Vec::new(), textures: Vec::new() };
        for mesh in document.meshes() {
            let decoded = Mesh::decode(&mesh, &buffers)?;
            let (label, size) = (label(mesh.name(), "mesh", mesh.index()), decoded.bytes());
            model.meshes.push(context.add_sub_asset(&label, decoded, size)?);
        }
        for image in document.images() {
            let decoded: Image = match image.source() {
                gltf::image::Source::Uri { uri, .. } => Image::decode(&read_uri(uri, context)?)?,
                gltf::image::Source::View { view, .. } => {
                    let range = view.offset()..view.offset().saturating_add(view.length());
                    let bytes = buffers[view.buffer().index()].get(range);
                    Image::decode(bytes.ok_or("an image lies outside its buffer")?)?
                }
            };
            let (label, size) =
                (label(image.name(), "image", image.index()), decoded.pixels().len());
            model.textures.push(context.add_staged_sub_asset(&label, decoded, size as u64)?);
        }
        Ok(model)
    }
}

/// The bytes of a `data:` URI, or of a file beside the model. The model reloads when such a file changes.
fn read_uri(uri: &str, context: &LoadContext<'_>) -> Result<Vec<u8>, BoxError> {
    if uri.starts_with("data:") {
        return Ok(buffer::Data::from_source(buffer::Source::Uri(uri), None)?.0);
    }
    Ok(context.read(context.sibling(&*urlencoding::decode(uri)?))?)
}
