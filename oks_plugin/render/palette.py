"""One colour for each kind of error, from Okabe and Ito's colour-blind-safe set and Tol's."""

COLOURS = dict(
    good='#009e73',
    jitter='#56b4e9',
    inversion='#e69f00',
    swap='#cc79a7',
    miss='#d55e00',
    fine='#009e73',
    better='#009e73',
    score='#0072b2',
    duplicate='#999933',
    background='#882255',
    undetected='#332288',
    remainder='#c4c8cc',
    imprecise='#c4c8cc',
    baseline='#5f6b76',
)
INK = '#1f2933'
