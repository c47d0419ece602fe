//! Writes sample models.

use std::io::Cursor;
use std::path::Path;
use std::{fs, io};

use serde_json::{Value, json};

/// A model's JSON, and its one buffer.
pub struct Sample {
    json: Value,
    buffer: Vec<u8>,
}

impl Sample {
    /// A model with a mesh of this many triangles for each name.
    pub fn new(names: &[String], triangles: u32) -> Self {
        let json = json!({ "asset": { "version": "2.0" }, "meshes": [], "accessors": [], "bufferViews": [] });
        let mut sample = Self { json, buffer: Vec::new() };
        for name in names {
            let points =
                (0..triangles + 2).map(|point| [(point / 2) as f32, (point % 2) as f32, 0.0]);
            let view: usize = sample.add_view(points.flatten().flat_map(f32::to_le_bytes));
            let positions: usize = sample.add("accessors", json!({
                "bufferView": view, "componentType": 5126, "type": "VEC3", "count": triangles + 2,
                "min": [0, 0, 0], "max": [triangles.div_ceil(2), 1, 0],
            }));

            let corners = (0..triangles).flat_map(|first| first..first + 3);
            let view: usize = sample.add_view(corners.flat_map(u32::to_le_bytes));
            let indices: usize = sample.add("accessors", json!({
                "bufferView": view, "componentType": 5125, "type": "SCALAR", "count": triangles * 3,
            }));

            let primitive = json!({ "attributes": { "POSITION": positions }, "indices": indices });
            sample.add("meshes", json!({ "name": name, "primitives": [primitive] }));
        }
        sample
    }

    /// Embeds two square images: `paint` in the buffer, and `flag` in a `data:` URI.
    pub fn with_images(mut self, side: u32) -> Self {
        let mut png = Cursor::new(Vec::new());
        let pixels = image::RgbaImage::from_pixel(side, side, image::Rgba([20, 90, 160, 255]));
        pixels.write_to(&mut png, image::ImageFormat::Png).expect("memory does not fail");

        let uri = format!("data:image/png;base64,{}", base64::encode(png.get_ref()));
        let view: usize = self.add_view(png.into_inner());
        self.json["images"] = json!([
            { "name": "paint", "bufferView": view, "mimeType": "image/png" },
            { "name": "flag", "uri": uri },
        ]);
        self
    }

    /// Adds an item to one of the JSON's lists, and returns its index.
    fn add(&mut self, list: &str, item: Value) -> usize {
        let list: &mut Vec<Value> = self.json[list].as_array_mut().expect("it is a list");
        list.push(item);
        list.len() - 1
    }

    fn add_view(&mut self, bytes: impl IntoIterator<Item = u8>) -> usize {
        let start: usize = self.buffer.len();
        self.buffer.extend(bytes);
        let length: usize = self.buffer.len() - start;
        self.add("bufferViews", json!({ "buffer": 0, "byteOffset": start, "byteLength": length }))
    }

    pub fn write_glb(mut self, path: &Path) -> io::Result<()> {
        self.json["buffers"] = json!([{ "byteLength": self.buffer.len() }]);
        let glb = gltf::Glb {
            // The writer works out the length.
            header: gltf::binary::Header { magic: *b"glTF", version: 2, length: 0 },
            json: self.json.to_string().into_bytes().into(),
            bin: Some(self.buffer.into()),
        };
        fs::write(path, glb.to_vec().map_err(io::Error::other)?)
    }

    /// Writes the JSON to `path`, and the buffer beside it as `shared data.bin`.
    pub fn write_gltf(mut self, path: &Path) -> io::Result<()> {
        self.json["buffers"] =
            json!([{ "byteLength": self.buffer.len(), "uri": "shared%20data.bin" }]);
        fs::write(path.with_file_name("shared data.bin"), self.buffer)?;
        fs::write(path, self.json.to_string())
    }
}
