//! Decodes a glTF mesh. This part knows nothing of ebbpool.

/// One primitive: a list of triangles.
pub struct Primitive {
    pub positions: Vec<[f32; 3]>,
    pub indices: Vec<u32>,
}

pub struct Mesh {
    pub primitives: Vec<Primitive>,
}

impl Mesh {
    /// `buffers` has the bytes of each of the file's buffers.
    pub fn decode(mesh: &gltf::Mesh<'_>, buffers: &[Vec<u8>]) -> Result<Self, &'static str> {
        let decode = |primitive: gltf::Primitive<'_>| -> Result<Primitive, &'static str> {
            let reader = primitive.reader(|buffer| buffers.get(buffer.index()).map(Vec::as_slice));
            let positions =
                Vec::from_iter(reader.read_positions().ok_or("a mesh has no positions")?);
            let indices: Vec<u32> = match reader.read_indices() {
                Some(indices) => indices.into_u32().collect(),
                None => (0..positions.len() as u32).collect(),
            };
            Ok(Primitive { positions, indices })
        };
        Ok(Self { primitives: mesh.primitives().map(decode).collect::<Result<_, _>>()? })
    }

    pub fn bytes(&self) -> u64 {
        let size = |it: &Primitive| size_of_val(&*it.positions) + size_of_val(&*it.indices);
        self.primitives.iter().map(size).sum::<usize>() as u64
    }
}
