//! One page of fields: a single allocation behind a thin pointer.
//!
//! ```text
//! 0     2       3       4         5       6          7      8      14      20
//! | len | count | timed | soonest | width | name_len | size | base | filed |
//! | tags | name lengths | body lengths | deadlines | bodies |
//! ```
//!
//! `len` is the bytes in use, `timed` counts the fields with a TTL, and `soonest` is the slot with the earliest
//! deadline. `width` to `base` are the page's [`Shape`], which says which columns exist. A body is a name followed by
//! its value. For a long field it is the address of a [`Spill`] that the page owns, and the name length is [`SPILLED`].

use std::alloc::{Layout, alloc, dealloc, handle_alloc_error};
use std::mem::{self, ManuallyDrop};
use std::ptr::{self, NonNull};
use std::slice;

use smallvec::SmallVec;

use super::shape::{Entry, Shape, VARIES};
use super::{TINY, UnixMs};

const COUNT: usize = 2;
const TIMED: usize = 3;
const SOONEST: usize = 4;
const SHAPE: usize = 5;
const BASE_END: usize = 14;
const FILED_END: usize = 20;
const HEADER: usize = 20;

pub const MAX_FIELDS: usize = if TINY { 12 } else { 255 };
const MAX_INLINE: usize = 160;
const SPILLED: u8 = 255;
const WORD: usize = size_of::<usize>();

const _: () = assert!(HEADER + MAX_FIELDS * (9 + MAX_INLINE) <= u16::MAX as usize);
const _: () = assert!(MAX_INLINE < VARIES as usize);
const _: () = assert!(size_of::<Page>() == WORD);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field<'a> {
    pub name: &'a [u8],
    pub value: &'a [u8],
    pub deadline: UnixMs,
}

impl Field<'_> {
    /// The bytes that this field takes outside its page.
    pub(super) fn spilled_bytes(&self) -> usize {
        let len = self.name.len() + self.value.len();
        if len > MAX_INLINE { size_class(Spill::HEADER + len) } else { 0 }
    }

    /// For a long field, the address of a new spill, which a page must take.
    #[inline]
    fn spill(&self) -> Option<[u8; WORD]> {
        (self.spilled_bytes() > 0).then(|| Spill::new(self.name, self.value).address())
    }
}

/// Moves allocations to a less fragmented place.
///
/// # Safety
///
/// `relocate` returns its argument, or frees it and returns an equal allocation of the global allocator.
pub unsafe trait Mover {
    fn relocate(&mut self, block: NonNull<u8>) -> NonNull<u8>;
}

/// What jemalloc hands out for `len` bytes: four sizes to each doubling.
pub(super) fn size_class(len: usize) -> usize {
    len.next_multiple_of((len.next_power_of_two() / 8).max(16))
}

/// Asks the processor to load the cache lines of some bytes, so that several misses overlap.
#[inline]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
pub(super) fn prefetch<T>(start: *const T, bytes: usize) {
    #[cfg(target_arch = "x86_64")]
    for offset in (0..bytes).step_by(64) {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: a prefetch of any address is harmless.
        unsafe { _mm_prefetch(start.wrapping_byte_add(offset).cast(), _MM_HINT_T0) };
    }
}

fn layout(size: usize) -> Layout {
    // SAFETY: the alignment is a power of two, and `size` is about the length of slices that exist.
    unsafe { Layout::from_size_align_unchecked(size, WORD) }
}

fn allocate(size: usize) -> NonNull<u8> {
    // SAFETY: every block has a header, so `size` is not zero.
    NonNull::new(unsafe { alloc(layout(size)) }).unwrap_or_else(|| handle_alloc_error(layout(size)))
}

/// A long field, out of line: `| name length | value length | name | value |`.
#[derive(Clone, Copy)]
struct Spill(NonNull<u8>);

impl Spill {
    const HEADER: usize = 2 * WORD;

    fn new(name: &[u8], value: &[u8]) -> Self {
        let block = allocate(Self::HEADER + name.len() + value.len());
        // SAFETY: the block is aligned for the header, and has room for all three parts.
        unsafe {
            block.cast().write([name.len(), value.len()]);
            let bytes = block.as_ptr().add(Self::HEADER);
            ptr::copy_nonoverlapping(name.as_ptr(), bytes, name.len());
            ptr::copy_nonoverlapping(value.as_ptr(), bytes.add(name.len()), value.len());
        }
        Self(block)
    }

    fn address(self) -> [u8; WORD] {
        self.0.as_ptr().expose_provenance().to_ne_bytes()
    }

    fn of(entry: &Entry) -> Option<Self> {
        let address = entry.body[0].first_chunk().filter(|_| entry.name_len == SPILLED)?;
        NonNull::new(ptr::with_exposed_provenance_mut(usize::from_ne_bytes(*address))).map(Self)
    }

    /// # Safety
    ///
    /// The spill must stay allocated for `'a`.
    unsafe fn parts<'a>(self) -> (&'a [u8], &'a [u8]) {
        // SAFETY: `new` wrote this layout.
        unsafe {
            let [name, value]: [usize; 2] = self.0.cast().read();
            slice::from_raw_parts(self.0.as_ptr().add(Self::HEADER), name + value).split_at(name)
        }
    }

    /// # Safety
    ///
    /// The spill must be allocated, and never be used again.
    unsafe fn free(self) {
        // SAFETY: this is the size that `new` asked for.
        unsafe {
            let (name, value) = self.parts();
            dealloc(self.0.as_ptr(), layout(Self::HEADER + name.len() + value.len()));
        }
    }
}

/// Where a page's columns start.
#[derive(Clone, Copy)]
struct Columns {
    shape: Shape,
    count: usize,
    name_lens: usize,
    sizes: usize,
    deadlines: usize,
    bodies: usize,
}

impl Columns {
    #[inline]
    fn new(shape: Shape, count: usize) -> Self {
        let [_, name_len, size, deadline] = shape.widths();
        let name_lens = HEADER + count;
        let sizes = name_lens + count * name_len;
        let deadlines = sizes + count * size;
        Self { shape, count, name_lens, sizes, deadlines, bodies: deadlines + count * deadline }
    }

    fn starts(&self) -> [usize; 5] {
        [HEADER, self.name_lens, self.sizes, self.deadlines, self.bodies]
    }

    #[inline]
    fn deadline_end(&self, slot: usize) -> usize {
        self.deadlines + (slot + 1) * usize::from(self.shape.width)
    }

    #[inline]
    fn code(&self, bytes: &[u8], slot: usize) -> u64 {
        read_before(bytes, self.deadline_end(slot), self.shape.width)
    }

    #[inline]
    fn deadline(&self, bytes: &[u8], slot: usize) -> UnixMs {
        self.shape.decode(self.code(bytes, slot))
    }

    #[inline]
    fn size(&self, bytes: &[u8], slot: usize) -> usize {
        usize::from(if self.shape.size == VARIES { bytes[self.sizes + slot] } else { self.shape.size })
    }

    #[inline]
    fn body_start(&self, bytes: &[u8], slot: usize) -> usize {
        self.bodies
            + match self.shape.size {
                VARIES => usize::from(bytes[self.sizes..][..slot].iter().map(|&size| u16::from(size)).sum::<u16>()),
                size => slot * usize::from(size),
            }
    }

    #[inline(always)]
    fn entry<'a>(&self, bytes: &'a [u8], slot: usize, start: usize) -> Entry<'a> {
        Entry {
            tag: bytes[HEADER + slot],
            name_len: if self.shape.name_len == VARIES { bytes[self.name_lens + slot] } else { self.shape.name_len },
            deadline: self.deadline(bytes, slot),
            body: [&bytes[start..start + self.size(bytes, slot)], &[]],
        }
    }

    /// The shape must hold `entry`.
    #[inline]
    fn write(&self, bytes: &mut [u8], slot: usize, start: usize, entry: &Entry) {
        bytes[HEADER + slot] = entry.tag;
        if self.shape.name_len == VARIES {
            bytes[self.name_lens + slot] = entry.name_len;
        }
        if self.shape.size == VARIES {
            bytes[self.sizes + slot] = entry.size();
        }
        let code = self.shape.encode(entry.deadline).unwrap_or_default();
        write_before(bytes, self.deadline_end(slot), self.shape.width, code);
        entry.write_body(&mut bytes[start..]);
    }
}

/// The number in the `width` bytes before `end`. The header comes first, so a whole word can always be loaded.
#[inline]
fn read_before(bytes: &[u8], end: usize, width: u8) -> u64 {
    let word = bytes[..end].last_chunk().map_or(0, |word| u64::from_le_bytes(*word));
    word.unbounded_shr(64 - 8 * u32::from(width))
}

#[inline]
fn write_before(bytes: &mut [u8], end: usize, width: u8, value: u64) {
    if let Some(word) = bytes[..end].last_chunk_mut() {
        let bits = 8 * u32::from(width);
        *word = (u64::from_le_bytes(*word) & u64::MAX >> bits | value.unbounded_shl(64 - bits)).to_le_bytes();
    }
}

type Entries<'a> = SmallVec<Entry<'a>, 12>;

pub struct Page(NonNull<u8>);

// SAFETY: a page owns its memory, as a `Box` does.
unsafe impl Send for Page {}

/// Reading.
impl Page {
    #[inline]
    fn bytes(&self) -> &[u8] {
        // SAFETY: the block starts with its length, and that many bytes are initialised.
        unsafe { slice::from_raw_parts(self.0.as_ptr(), usize::from(self.0.cast::<u16>().read())) }
    }

    #[inline]
    fn header(&self) -> &[u8; HEADER] {
        // SAFETY: no page is shorter than its header.
        unsafe { self.0.cast().as_ref() }
    }

    #[inline]
    fn columns(&self) -> Columns {
        let header = self.header();
        let (width, name_len, size) = (header[SHAPE], header[SHAPE + 1], header[SHAPE + 2]);
        Columns::new(Shape { width, name_len, size, base: read_before(header, BASE_END, 6) }, self.len())
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        usize::from(self.header()[COUNT])
    }

    #[inline]
    pub(super) fn timed(&self) -> usize {
        usize::from(self.header()[TIMED])
    }

    pub(super) fn soonest_slot(&self) -> usize {
        usize::from(self.header()[SOONEST])
    }

    #[inline]
    pub(super) fn earliest(&self) -> UnixMs {
        if self.timed() == 0 { UnixMs::NEVER } else { self.columns().deadline(self.bytes(), self.soonest_slot()) }
    }

    /// Six bytes for the owner of a one-page hash.
    pub(super) fn filed(&self) -> UnixMs {
        UnixMs(read_before(self.header(), FILED_END, 6))
    }

    /// The size of the allocation, without spills.
    pub(super) fn capacity(&self) -> usize {
        size_class(self.bytes().len())
    }

    #[inline(always)]
    fn entry(&self, slot: usize) -> Entry<'_> {
        let (columns, bytes) = (self.columns(), self.bytes());
        assert!(slot < columns.count);
        columns.entry(bytes, slot, columns.body_start(bytes, slot))
    }

    #[inline]
    fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        let (columns, bytes) = (self.columns(), self.bytes());
        let mut start = columns.bodies;
        (0..columns.count).map(move |slot| {
            let entry = columns.entry(bytes, slot, start);
            start += entry.body[0].len();
            entry
        })
    }

    /// `entry` must have been read from a page.
    #[inline]
    fn unpack(entry: Entry<'_>) -> Field<'_> {
        let (name, value) = match Spill::of(&entry) {
            // SAFETY: the entry borrows the page that owns the spill.
            Some(spill) => unsafe { spill.parts() },
            None => entry.body[0].split_at(usize::from(entry.name_len)),
        };
        Field { name, value, deadline: entry.deadline }
    }

    #[inline]
    pub(super) fn field(&self, slot: usize) -> Field<'_> {
        Self::unpack(self.entry(slot))
    }

    #[inline]
    pub(super) fn fields(&self) -> impl Iterator<Item = Field<'_>> {
        self.entries().map(Self::unpack)
    }

    pub(super) fn deadlines(&self) -> impl Iterator<Item = UnixMs> {
        let (columns, bytes) = (self.columns(), self.bytes());
        (0..columns.count).map(move |slot| columns.deadline(bytes, slot))
    }

    #[inline]
    fn slots_tagged(&self, tag: u8) -> impl Iterator<Item = usize> {
        memchr::memchr_iter(tag, &self.bytes()[HEADER..][..self.len()])
    }

    #[inline]
    pub(super) fn find(&self, tag: u8, name: &[u8]) -> Option<(usize, Field<'_>)> {
        self.slots_tagged(tag).map(|slot| (slot, self.field(slot))).find(|(_, field)| field.name == name)
    }
}

/// Building.
impl Page {
    pub(super) fn new() -> Self {
        Self::build(&[])
    }

    /// The page becomes the owner of the entries' spills.
    fn build(entries: &[Entry]) -> Self {
        assert!(entries.len() <= MAX_FIELDS);
        let columns = Columns::new(Shape::of(entries), entries.len());
        let len = columns.bodies + entries.iter().map(|entry| usize::from(entry.size())).sum::<usize>();
        let mut page = Self(allocate(size_class(len)));
        // SAFETY: the block has `len` bytes, and is aligned for the length.
        unsafe {
            page.0.write_bytes(0, len);
            page.0.cast().write(len as u16);
        }
        let bytes = page.bytes_mut();
        let Shape { width, name_len, size, base } = columns.shape;
        bytes[COUNT] = entries.len() as u8;
        bytes[SHAPE..][..3].copy_from_slice(&[width, name_len, size]);
        write_before(bytes, BASE_END, 6, base);
        let mut start = columns.bodies;
        for (slot, entry) in entries.iter().enumerate() {
            columns.write(bytes, slot, start, entry);
            start += usize::from(entry.size());
        }
        bytes[TIMED] = entries.iter().filter(|entry| entry.deadline.is_set()).count() as u8;
        page.set_filed(UnixMs::NEVER);
        page.find_soonest();
        page
    }

    /// Takes the place of this page, whose spills `successor` has taken over.
    fn hand_over(&mut self, mut successor: Self) {
        successor.set_filed(self.filed());
        mem::replace(self, successor).free_block();
    }

    /// Frees the page and not its spills.
    fn free_block(self) {
        let page = ManuallyDrop::new(self);
        // SAFETY: the block always has the size class of its length.
        unsafe { dealloc(page.0.as_ptr(), layout(page.capacity())) }
    }

    /// The entry for a field, or for the address of its spill.
    #[inline]
    fn entry_for<'a>(tag: u8, field: Field<'a>, spill: &'a Option<[u8; WORD]>) -> Entry<'a> {
        let Field { name, value, deadline } = field;
        match spill {
            None => Entry { tag, name_len: name.len() as u8, deadline, body: [name, value] },
            Some(address) => Entry { tag, name_len: SPILLED, deadline, body: [address, &[]] },
        }
    }

    /// Calls `store` with the entry for a field. `store` must put it into a page.
    #[inline]
    fn pack(tag: u8, field: Field, store: impl FnOnce(Entry)) {
        store(Self::entry_for(tag, field, &field.spill()));
    }

    /// A page of fields that have distinct names and fit in one, each with its tag.
    pub(super) fn of(fields: &[(u8, Field)]) -> Self {
        let spills: Vec<_> = fields.iter().map(|(_, field)| field.spill()).collect();
        let entries = fields.iter().zip(&spills).map(|(&(tag, field), spill)| Self::entry_for(tag, field, spill));
        Self::build(&entries.collect::<Vec<_>>())
    }

    /// Moves the fields whose names `leaves` picks into a new page.
    pub(super) fn split_off(&mut self, leaves: impl Fn(&[u8]) -> bool) -> Self {
        let (mut kept, mut left) = (Vec::with_capacity(self.len()), Vec::with_capacity(self.len()));
        for entry in self.entries() {
            if leaves(Self::unpack(entry).name) { left.push(entry) } else { kept.push(entry) }
        }
        let (kept, left) = (Self::build(&kept), Self::build(&left));
        self.hand_over(kept);
        left
    }

    /// Takes in all the fields of `other`, which must fit.
    pub(super) fn absorb(&mut self, other: Self) {
        if self.len() == 0 {
            self.hand_over(other);
        } else if other.len() > 0 {
            let merged = Self::build(&self.entries().chain(other.entries()).collect::<Vec<_>>());
            self.hand_over(merged);
            other.free_block();
        }
    }

    pub fn as_raw(&self) -> NonNull<u8> {
        self.0
    }

    /// # Safety
    ///
    /// `block` must come from [`Self::as_raw`] of a page that was then forgotten.
    pub unsafe fn from_raw(block: NonNull<u8>) -> Self {
        Self(block)
    }

    /// Starts to load the header and the columns, which for a few fields is the whole page.
    #[inline]
    pub(super) fn prefetch(&self) {
        prefetch(self.0.as_ptr(), 384);
    }

    /// Starts to load the body that a search for the tag will compare first.
    #[inline]
    pub(super) fn prefetch_body(&self, tag: u8) {
        if let Some(slot) = self.slots_tagged(tag).next() {
            let body = self.0.as_ptr().wrapping_add(self.columns().body_start(self.bytes(), slot));
            prefetch(body, 1);
            prefetch(body.wrapping_add(24), 1);
        }
    }

    pub(super) fn prefetch_all(&self) {
        prefetch(self.0.as_ptr(), self.bytes().len());
    }
}

/// Changing.
impl Page {
    #[inline]
    fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `bytes`, and the page is borrowed uniquely. Only `resize` writes the length.
        unsafe { slice::from_raw_parts_mut(self.0.as_ptr(), self.bytes().len()) }
    }

    fn resize(&mut self, len: usize) {
        let (old_len, capacity, wanted) = (self.bytes().len(), self.capacity(), size_class(len));
        // SAFETY: the block has `capacity` bytes before and `wanted` after; what it gains is initialised.
        unsafe {
            if wanted != capacity {
                // Between size classes `realloc` moves the block too, and is slower about it.
                let block = allocate(wanted);
                block.copy_from_nonoverlapping(self.0, len.min(old_len));
                dealloc(mem::replace(&mut self.0, block).as_ptr(), layout(capacity));
            }
            if len > old_len {
                self.0.add(old_len).write_bytes(0, len - old_len);
            }
            self.0.cast().write(len as u16);
        }
    }

    pub(super) fn set_filed(&mut self, filed: UnixMs) {
        write_before(self.bytes_mut(), FILED_END, 6, filed.0);
    }

    fn find_soonest(&mut self) {
        let (columns, bytes) = (self.columns(), self.bytes_mut());
        let least = (0..columns.count).map(|slot| columns.code(bytes, slot) << 8 | slot as u64).min();
        bytes[SOONEST] = least.unwrap_or_default() as u8;
    }

    /// Brings the header up to date after the deadline in `slot` went from `old` to `new`.
    #[inline]
    fn note_deadline(&mut self, slot: usize, old: UnixMs, new: UnixMs) {
        let (columns, soonest, bytes) = (self.columns(), self.soonest_slot(), self.bytes_mut());
        bytes[TIMED] = bytes[TIMED] - u8::from(old.is_set()) + u8::from(new.is_set());
        if slot == soonest {
            if new > old {
                self.find_soonest();
            }
        } else if new < columns.deadline(bytes, soonest) {
            bytes[SOONEST] = slot as u8;
        }
    }

    /// Builds the page again in a wider shape, with the entry in `slot` changed or a new one at the end.
    #[cold]
    fn reshape(&mut self, slot: usize, deadline: UnixMs, new: Option<Entry>) {
        let mut entries = Entries::with_capacity(self.len() + 1);
        entries.extend(self.entries());
        match new {
            Some(entry) if slot == entries.len() => entries.push(entry),
            Some(entry) => entries[slot] = entry,
            None => entries[slot].deadline = deadline,
        }
        let page = Self::build(&entries);
        drop(entries);
        self.hand_over(page);
    }

    #[inline]
    pub(super) fn set_deadline(&mut self, slot: usize, deadline: UnixMs) {
        let (columns, bytes) = (self.columns(), self.bytes_mut());
        assert!(slot < columns.count);
        let Some(code) = columns.shape.encode(deadline) else {
            return self.reshape(slot, deadline, None);
        };
        let old = columns.deadline(bytes, slot);
        write_before(bytes, columns.deadline_end(slot), columns.shape.width, code);
        self.note_deadline(slot, old, deadline);
    }

    /// Adds a field that the page lacks and has room for.
    pub(super) fn push(&mut self, tag: u8, field: Field) {
        let (old, old_len) = (self.columns(), self.bytes().len());
        assert!(old.count < MAX_FIELDS);
        Self::pack(tag, field, |entry| {
            if old.count == 0 || !old.shape.holds(&entry) {
                return self.reshape(old.count, entry.deadline, Some(entry));
            }
            let new = Columns::new(old.shape, old.count + 1);
            let start = old_len + new.bodies - old.bodies;
            self.resize(start + usize::from(entry.size()));
            let bytes = self.bytes_mut();
            let mut end = old_len;
            for (from, to) in old.starts().into_iter().zip(new.starts()).skip(1).rev() {
                if from < end {
                    bytes.copy_within(from..end, to);
                }
                end = from;
            }
            bytes[COUNT] += 1;
            new.write(bytes, old.count, start, &entry);
            self.note_deadline(old.count, UnixMs::NEVER, entry.deadline);
        });
    }

    /// Gives the field in `slot` another value and deadline.
    pub(super) fn replace(&mut self, slot: usize, field: Field) {
        let (columns, old_len, old) = (self.columns(), self.bytes().len(), self.entry(slot));
        let (old_spill, old_deadline, old_size) = (Spill::of(&old), old.deadline, usize::from(old.size()));
        Self::pack(old.tag, field, |entry| {
            if !columns.shape.holds(&entry) {
                return self.reshape(slot, entry.deadline, Some(entry));
            }
            let (start, size) = (columns.body_start(self.bytes(), slot), usize::from(entry.size()));
            if size != old_size {
                let len = old_len - old_size + size;
                self.resize(len.max(old_len));
                self.bytes_mut().copy_within(start + old_size..old_len, start + size);
                self.resize(len);
            }
            columns.write(self.bytes_mut(), slot, start, &entry);
            self.note_deadline(slot, old_deadline, entry.deadline);
        });
        if let Some(spill) = old_spill {
            // SAFETY: the page held its only address, and has just overwritten it.
            unsafe { spill.free() };
        }
    }

    /// Removes the fields in `slots`, which must ascend, and shows each to `removed` first.
    pub(super) fn remove(&mut self, slots: &[u8], mut removed: impl FnMut(Field)) {
        let (columns, bytes) = (self.columns(), self.bytes());
        assert!(slots.is_sorted_by(|a, b| a < b) && slots.last().is_none_or(|&last| usize::from(last) < columns.count));
        let mut bodies = SmallVec::<(u16, u8), 64>::new();
        let mut timed = 0;
        for &slot in slots {
            let start = columns.body_start(bytes, usize::from(slot));
            let entry = columns.entry(bytes, usize::from(slot), start);
            bodies.push((start as u16, entry.size()));
            timed += u8::from(entry.deadline.is_set());
            removed(Self::unpack(entry));
            if let Some(spill) = Spill::of(&entry) {
                // SAFETY: the page held its only address, which goes below.
                unsafe { spill.free() };
            }
        }

        let (old_len, bytes) = (bytes.len(), self.bytes_mut());
        let (mut read, mut write) = (HEADER, HEADER);
        if slots.len() < columns.count {
            let mut cut = |start: usize, len: usize| {
                if read < start && read != write {
                    bytes.copy_within(read..start, write);
                }
                write += start - read;
                read = start + len;
            };
            for (column, width) in columns.starts().into_iter().zip(columns.shape.widths()) {
                if width > 0 {
                    slots.iter().for_each(|&slot| cut(column + usize::from(slot) * width, width));
                }
            }
            bodies.iter().for_each(|&(start, size)| cut(usize::from(start), usize::from(size)));
            cut(old_len, 0);
        }
        bytes[COUNT] -= slots.len() as u8;
        bytes[TIMED] -= timed;
        self.resize(write);
        self.find_soonest();
    }

    /// Replaces each spill with what `exchange` makes of it.
    fn exchange_spills(&mut self, mut exchange: impl FnMut(Spill) -> Spill) {
        let columns = self.columns();
        let mut start = columns.bodies;
        for slot in 0..columns.count {
            let entry = columns.entry(self.bytes(), slot, start);
            let size = usize::from(entry.size());
            if let Some(spill) = Spill::of(&entry) {
                self.bytes_mut()[start..][..WORD].copy_from_slice(&exchange(spill).address());
            }
            start += size;
        }
    }

    pub(super) fn defrag(&mut self, mover: &mut impl Mover) {
        self.0 = mover.relocate(self.0);
        self.exchange_spills(|spill| Spill(mover.relocate(spill.0)));
    }

    #[cfg(any(test, fuzzing))]
    pub(super) fn validate(&self) {
        let bodies: usize = self.entries().map(|entry| entry.body[0].len()).sum();
        assert_eq!(self.columns().bodies + bodies, self.bytes().len());
        assert_eq!(self.timed(), self.deadlines().filter(|deadline| deadline.is_set()).count());
        assert_eq!(self.earliest(), self.deadlines().min().unwrap_or(UnixMs::NEVER));
        for entry in self.entries() {
            assert_eq!(entry.name_len == SPILLED, Self::unpack(entry).spilled_bytes() > 0);
        }
    }
}

impl Clone for Page {
    fn clone(&self) -> Self {
        let block = allocate(self.capacity());
        // SAFETY: the blocks are distinct and of one size.
        unsafe { block.copy_from_nonoverlapping(self.0, self.bytes().len()) };
        let mut copy = Self(block);
        copy.exchange_spills(|spill| {
            // SAFETY: `self` owns the spill, and is borrowed.
            let (name, value) = unsafe { spill.parts() };
            Spill::new(name, value)
        });
        copy
    }
}

impl Drop for Page {
    fn drop(&mut self) {
        if [VARIES, SPILLED].contains(&self.columns().shape.name_len) {
            // SAFETY: the page owns its spills, and is going.
            self.entries().filter_map(|entry| Spill::of(&entry)).for_each(|spill| unsafe { spill.free() });
        }
        Self(self.0).free_block();
    }
}
