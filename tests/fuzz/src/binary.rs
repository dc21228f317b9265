//! The binary formats that an agent reads: of the kernel, of systemd and its own.

use fleetdiag_agent::fuzzing as agent;

use crate::{Parser, Target, packed, scratch, seeds, text};

/// Journal files, datagrams, and the frames of the spool and the tape.
pub const BINARY: Target = Target {
    name: "binary",
    parsers: &[
        Parser {
            name: "journal-file",
            check: |bytes| agent::journal_file(scratch::file(bytes).path()),
            seeds: || vec![journal(false), journal(true)],
        },
        Parser { name: "netlink", check: agent::netlink, seeds: netlink_messages },
        Parser {
            name: "probe-packet",
            check: agent::probe_packet,
            seeds: || vec![b"fdiag/1s12345678\0\0\0\0".into()],
        },
        Parser {
            name: "dns-answer",
            check: agent::dns_answer,
            seeds: || vec![vec![7, 7, 0x81, 0x82, 0, 1, 0, 0, 0, 0, 0, 0]],
        },
        Parser {
            name: "spool-frames",
            check: |bytes| agent::spool_frames(bytes) | agent::spool_frames(&spool_frame(bytes)),
            seeds: || vec![packed(b"a batch"), spool_frame(&packed(b"a batch")).repeat(2)],
        },
        Parser {
            name: "tape",
            check: |bytes| agent::tape(&text(bytes)),
            seeds: seeds!("logs.txt"),
        },
    ],
};

/// With the checksums that no mutation would hit upon.
fn spool_frame(packed: &[u8]) -> Vec<u8> {
    let header = [1, packed.len() as u32, crc32fast::hash(packed)].map(u32::to_le_bytes).concat();
    [&header[..], &crc32fast::hash(&header).to_le_bytes(), packed].concat()
}

/// A link, an address, a route and a neighbour.
fn netlink_messages() -> Vec<Vec<u8>> {
    let attribute = |kind: u16, value: &[u8]| {
        [&(4 + value.len() as u16).to_ne_bytes()[..], &kind.to_ne_bytes(), value].concat()
    };
    let message = |kind: u16, parts: &[&[u8]]| {
        let length = 16 + parts.concat().len() as u32;
        [&length.to_ne_bytes()[..], &kind.to_ne_bytes(), &[0; 10], &parts.concat()].concat()
    };
    let (index, address) = (2u32.to_ne_bytes(), attribute(1, &[192, 0, 2, 1]));
    let (gateway, device) = (attribute(5, &[192, 0, 2, 9]), attribute(4, &index));
    vec![
        message(16, &[&[0; 4], &index, &[0; 8], &attribute(18, &attribute(1, b"veth\0"))]),
        message(20, &[&[2, 24, 0, 0], &index, &address]).repeat(2),
        message(24, &[&[2, 24, 0, 0, 254, 0, 0, 1, 0, 0, 0, 0], &address, &gateway, &device]),
        message(28, &[&[2, 0, 0, 0], &index, &[2, 0, 0, 0], &address, &attribute(2, &[7; 6])]),
    ]
}

/// A journal of two entries, without the hash tables that make a real one megabytes long.
fn journal(is_compact: bool) -> Vec<u8> {
    const DATA: u8 = 1;
    const ENTRY: u8 = 3;
    const ENTRY_ARRAY: u8 = 6;
    const LZ4: u8 = 2;
    const ZSTD: u8 = 4;
    let (offset_bytes, item_bytes, data_header_bytes) =
        if is_compact { (4, 4, 56) } else { (8, 16, 48) };
    let mut file = vec![0; 208];
    let mut append = |kind: u8, flags: u8, body: &[u8]| {
        let offset = file.len() as u128;
        file.extend([kind, flags, 0, 0, 0, 0, 0, 0]);
        file.extend((16 + body.len() as u64).to_le_bytes().iter().chain(body));
        offset.to_le_bytes()
    };
    let lz4_priority = [&10u64.to_le_bytes()[..], b"\xa0PRIORITY=3"].concat();
    let entries: [&[(u8, &[u8])]; 2] = [
        &[
            (ZSTD, &packed(b"MESSAGE=no route")),
            (LZ4, &lz4_priority),
            (0, b"_SYSTEMD_UNIT=crio.service"),
        ],
        &[
            (0, b"MESSAGE=link down"),
            (0, b"_TRANSPORT=kernel"),
            (0, b"SYSLOG_IDENTIFIER=kernel"),
            (0, b"_PID=0"),
        ],
    ];
    let mut array = vec![0; 8];
    for fields in entries {
        let mut entry = vec![0; 48];
        for (flags, field) in fields {
            let data = append(DATA, *flags, &[&vec![0; data_header_bytes], *field].concat());
            entry.extend(&data[..item_bytes]);
        }
        array.extend(&append(ENTRY, 0, &entry)[..offset_bytes]);
    }
    let array = append(ENTRY_ARRAY, 0, &array);
    file[..8].copy_from_slice(b"LPKSHHRH");
    file[12] = if is_compact { 0x10 } else { 0 };
    file[152] = entries.len() as u8;
    file[176..184].copy_from_slice(&array[..8]);
    file
}
