"""Grow a sparse circuit on its layout, where pruning would cut one out of a full mesh.

    braid      a layer as lines that meet in MZIs, and the order of those lines on the chip
    sweep      light through a braid and gradients back, for each sample
    model      the network of braids, with its detectors
    tuning     fits it, and measures the curvature of its loss
    untangling orders the lines so that few cross
    detours    the crossings that an MZI would add or save
    usage      what the chip takes, and the price of each thing
    sprouting  adds the MZIs that gain most for their price
    cutting    removes those that are worth least
    trims      gives φ heaters to the loops that a made chip must correct
    drawing    turns the braids into a design
    start      what can be grown, and the model with no MZIs
    detectors  sets the gains of those that are spare or have faded
    search     the rounds of all these

A few hundred MZIs have few enough parameters for the whole curvature to be known. So each MZI is
valued by what the others could not make up for, which magnitudes and gradients alone cannot tell.
"""
